"""Names of datasets, runs and studies. No default name is used twice."""

import re
from collections.abc import Callable, Sequence
from itertools import count, takewhile

from idsenv.errors import UserError

MAX_NAME = 100
_ENDINGS = (".gz", ".bz2", ".xz", ".zip", ".csv", ".txt", ".json", ".xlsx", ".arff", ".parquet", ".feather")
_MOST_FILES_NAMED = 3
_LONGEST_END = 20


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME:
        raise UserError(f"A name needs 1 to {MAX_NAME} characters.")
    return name


def checked_text(text: str, what: str, most: int) -> str:
    text = text.strip()
    if len(text) > most:
        raise UserError(f"{what} may have {most:,} characters, and has {len(text):,}.")
    return text


def name_of_files(files: Sequence[str]) -> str:
    """Several files are not named after the first, since `benign.pcap` would then stand for the attacks too."""
    stems = [_stem(file) for file in files]
    if len(stems) == 1:
        return stems[0]
    words_by_place = zip(*(re.split(r"[\s_.-]+", stem) for stem in stems), strict=False)
    shared = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, words_by_place)]
    if any(shared):
        return f"{' '.join(shared).strip()} ({len(stems)} files)"
    more = ", …" if len(stems) > _MOST_FILES_NAMED else ""
    return f"{len(stems)} files: {', '.join(stems[:_MOST_FILES_NAMED])}{more}"


def _stem(file: str) -> str:
    stem = " ".join(file.rpartition("/")[2].split())
    for ending in _ENDINGS:
        stem = stem.removesuffix(ending) or "dataset"
    return stem


def unused_name(wanted: str, is_taken: Callable[[str], object]) -> str:
    """`wanted`, or the same with the first free number after it."""
    longest = MAX_NAME - 10  # which leaves room for a number
    stem = wanted.strip()
    if len(stem) > longest:
        end = stem.rpartition(" ")[2][-_LONGEST_END:]  # the name of a study's run ends in its seed
        start = stem[: longest - len(end) - len("… ")]
        whole_words, _, _ = start.rpartition(" ")
        stem = f"{whole_words or start}… {end}"
    names = (stem if number == 1 else f"{stem} ({number})" for number in count(1))
    return next(name for name in names if not is_taken(name))
