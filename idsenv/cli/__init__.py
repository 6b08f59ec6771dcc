"""The command line: its grammar, and what each command does."""

from idsenv.cli.grammar import main

__all__ = ["main"]
