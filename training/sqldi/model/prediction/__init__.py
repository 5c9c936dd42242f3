"""Predicting a column from how often its values share a row with the other cells.

docs/prediction.md has the method. The SQL and the C that score rows follow `scoring.py`.
"""
