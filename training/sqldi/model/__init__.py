"""The numerics of training, free of any database.

A pass turns each batch of rows into a partial result, and partial results add up in any order.
An engine decides where the batches live and who does the adding.
"""
