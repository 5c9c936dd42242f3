"""Similarity, cluster, analogy and outlier queries over PostgreSQL tables, in plain SQL."""
