"""Reading sound files by class, and cutting them into windows."""
