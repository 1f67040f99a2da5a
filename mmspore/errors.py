"""The error that users can fix themselves."""


class UserError(Exception):
    """A fault in what the user supplied. One or two lines name the file and the cause."""
