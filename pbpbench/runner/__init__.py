"""Executes runs, here or on Dask, and stores them. Knows no protocol by name."""

from collections.abc import Callable

Say = Callable[[str], None]
"""Shows the user a line."""
