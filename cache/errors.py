"""The one exception that users are meant to see."""


class OrfkitError(Exception):
    """A problem that the user can put right. The message names the file, the cause and the remedy."""
