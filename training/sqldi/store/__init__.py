"""All the SQL that training sends: source rows in, catalog rows and vectors out."""
