"""Item-to-item weights. An item's score for someone is the sum of its weights from their items.

Everything here works on holdings: a sparse matrix with a line for each holder, such as a customer,
and a 1 for each of their items. Items are numbered from the most popular.
"""
