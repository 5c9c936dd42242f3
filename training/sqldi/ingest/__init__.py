"""Loading files and DataFrames into tables."""
