"""Finding the rows that are the same thing, without labels. `matcher.py` has the steps."""
