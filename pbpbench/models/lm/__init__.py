"""Levenberg-Marquardt with Bayesian regularisation (Poland, 2001)."""
