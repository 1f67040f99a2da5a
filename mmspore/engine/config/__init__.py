"""Reading configs, and fitting them to data."""
