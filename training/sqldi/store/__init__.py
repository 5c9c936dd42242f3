"""What is stored: models, their versions and parts, jobs, and the model file."""
