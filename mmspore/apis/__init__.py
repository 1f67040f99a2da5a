"""The Python function behind each command, one module each.

Nothing is imported here, so that a command loads PyTorch only when it needs it.
"""
