"""The errors that are shown to people without a traceback."""

from pathlib import Path

COULD_NOT_START = 70  # a worker's exit code. 1 would not do: on Windows a killed process exits with it too


class UserError(ValueError):
    """Something that the user can fix. The message names the cause and, where there is one, the fix.

    The message is the same on every page and command. Only the command line adds `command_hint` to it.
    """

    def __init__(self, message: str, command_hint: str = "") -> None:
        super().__init__(message)
        self.command_hint = command_hint


class StoreError(UserError):
    """A file of the store cannot be read or written."""


def damaged_file(path: Path, what: str, advice: str) -> StoreError:
    problem = "damaged" if path.exists() else "missing"
    return StoreError(f"The file {path}, which holds {what}, is {problem}. {advice}")
