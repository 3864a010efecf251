"""The numba engine. Its memory layout is known only inside this package."""
