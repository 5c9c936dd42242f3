"""The Python interface: a database, its models, and answers as DataFrames and plots."""
