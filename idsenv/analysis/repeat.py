"""What repeats a run: a command, or the query of a link."""

import re
import shlex
from pathlib import Path

from idsenv import __version__
from idsenv.config import HOST_KEYS, RunConfig
from idsenv.errors import UserError
from idsenv.method_changes import change_sentence, changed_since
from idsenv.methods import names_of, not_registered
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.words import as_typed


def command_for(workspace: Workspace, run: Run) -> str:
    """A comment with the reason, for a run that no command can repeat."""
    try:
        words, changes = run.job.command(run, workspace)
    except UserError as error:
        return f"# {error}"
    settings = [word for key, value in changes.items() for word in ("--set", f"{key}={as_typed(value)}")]
    files = dict.fromkeys(source.file for source in run.sources)
    if not all(file.endswith(".py") and file[:1] != "<" and not Path(file).stem.isdecimal() for file in files):
        files = {"my_methods.py": None}  # a notebook's cell or a prompt
        remark = "  # put the source of its methods in that file first"
    else:
        remark = ""
    methods = [word for file in files for word in ("--methods", file)]
    return " ".join(map(_quoted, ["idsenv", *words, *settings, *methods])) + remark


def method_note(run: Run) -> str:
    """To say when a run is repeated. Empty if neither idsenv nor a method of the user's has changed since."""
    sentences = [change_sentence(old, new) for old, new in changed_since(run.all_sources)]
    if sentences:
        sentences.append("A new run is not a repeat of the earlier one, whose Methods tab shows the changed lines.")
    for source in run.sources:
        if source.name not in names_of(source.kind):
            sentences.append(not_registered(source.kind, source.name))
    if run.training.version != __version__:
        sentences.append(
            f"The earlier run is from idsenv {run.training.version}. Today's method is used, so the scores may differ."
        )
    return " ".join(sentences)


def link_query(dataset: StoredDataset, config: RunConfig) -> dict[str, str]:
    """Every setting, so that a link means the same after a default changes. It holds no id and grants nothing."""
    data = {"data": dataset.name, "files": dataset.origin.fingerprint, "choices": dataset.choices.fingerprint}
    return data | {key: str(value) for key, value in config if value is not None and key not in HOST_KEYS}


def _quoted(word: str) -> str:
    """Double quotes work in Windows' shells too, but only single quotes tame every character elsewhere."""
    if re.fullmatch(r"[\w+./=-]+", word):
        return word
    return shlex.quote(word) if re.search(r'["$`\\!]', word) else f'"{word}"'
