"""The kinds of step ("op") that a model is a chain of. op.py says what each must answer."""
