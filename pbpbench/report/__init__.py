"""Tables, figures and the page, made from exported results alone."""
