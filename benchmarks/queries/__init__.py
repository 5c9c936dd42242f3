"""Query speed: the native functions against the best SQL that could be written without them."""
