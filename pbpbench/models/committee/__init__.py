"""A committee of networks, trees and a Gaussian process, weighted on held-out rows."""
