"""The `sqldi` command."""
