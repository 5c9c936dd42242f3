"""What training costs, from table to deployed model."""
