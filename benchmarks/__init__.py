"""The speed benchmarks behind `make bench`."""
