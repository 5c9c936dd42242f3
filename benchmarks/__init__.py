"""Benchmarks. Each sub-package is one command, and the modules here are what they share."""
