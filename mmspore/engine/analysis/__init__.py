"""What a model sees, and what it costs."""
