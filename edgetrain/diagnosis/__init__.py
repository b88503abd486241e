"""What is wrong with a data set, where, and the cure."""
