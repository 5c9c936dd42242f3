"""The drivers that run the model's passes over a source's rows."""
