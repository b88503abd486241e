"""What training shares between the model families."""
