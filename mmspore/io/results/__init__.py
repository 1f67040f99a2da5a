"""A result folder, and the store of measurements inside it."""
