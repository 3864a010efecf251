"""Executes runs, here or on Dask, and stores them. Knows no protocol by name."""
