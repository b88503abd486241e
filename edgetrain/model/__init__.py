"""What a model is: its description, its arrays and its file."""
