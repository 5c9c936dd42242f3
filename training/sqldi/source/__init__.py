"""Reading a user's rows: samples, cell expressions and slices."""
