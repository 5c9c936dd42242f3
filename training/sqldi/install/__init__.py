"""Installing and upgrading both editions."""
