"""The second step: from cells to values. Only text is parsed; stored values keep their type."""
