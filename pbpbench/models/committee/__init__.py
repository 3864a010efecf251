"""A committee of PBP and LM networks that weighs and calibrates itself on held-out rows."""
