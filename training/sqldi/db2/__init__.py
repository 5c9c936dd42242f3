"""Translation of queries written for Db2 SQL Data Insights."""
