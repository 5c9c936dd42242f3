"""The performance views' findings and history."""
