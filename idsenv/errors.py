"""The one kind of error that is shown to people without a traceback."""


class UserError(ValueError):
    """Something the user can put right. The message names the cause and, where there is one, the fix."""
