"""What a cell means: a number, a word or a gap."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from idsenv.errors import UserError

DecimalMark = Literal[".", ",", "unknown"]

GAPS = frozenset(["", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "(empty)", "<na>", "#div/0!"])
IPV4 = r"(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|inf|infinity)$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}([{marks} '’]\d{{3}})+({decimal}\d*)?$"
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MANY_DOTS = re.compile(r"[+-]?\d{1,3}(\.\d{3}){2,}")
_NUMBER_LIKE = re.compile(r"[+-]?([\d.,]*\d[\d.,]*(e[+-]?\d+)?|inf|infinity|0x[0-9a-f]+)", re.IGNORECASE)


def is_gap(text: str) -> bool:
    return text.strip().lower() in GAPS


def looks_like_number(text: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(text.strip()))


def decimal_mark(cells: Iterable[str], separator: str) -> DecimalMark:
    """The decimal mark that a file's own numbers prove. `1,234` and `1.234` prove nothing."""
    votes = {".": 0, ",": 0}
    for cell in map(str.strip, cells):
        found = re.fullmatch(r"[+-]?(\d+|\d{1,3}(?:[.,]\d{3})+)([.,])\d+([eE][+-]?\d+)?", cell)
        if found and found[2] not in found[1] and not _EITHER_WAY.fullmatch(cell.replace(".", ",")):
            votes[found[2]] += 1
    if votes[","] > votes["."]:
        return ","
    return "." if votes["."] or separator == "," else "unknown"


def interpret(name: str, cells: pa.Array, decimal: DecimalMark) -> np.ndarray | pd.Categorical:
    """One block of one column: numbers if every cell is a number or a gap, else trimmed words."""
    if decimal != "," or not pa.types.is_string(cells.type):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pc.cast(cells[:50], pa.float64(), safe=False)  # a failing cast is slow, so let words fail on a few
            return np.asarray(pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    # Distinct spellings are usually few, so each is looked at once.
    encoded = pc.dictionary_encode(pc.fill_null(pc.cast(cells, pa.string()), ""))
    spellings = pc.utf8_trim(pc.utf8_normalize(encoded.dictionary, "NFKC"), " \t\r\n\ufeff\u200b")
    codes = encoded.indices.to_numpy()
    numbers = _numbers(name, spellings, decimal)
    gaps = pc.is_in(pc.utf8_lower(spellings), pa.array(GAPS)).to_numpy(zero_copy_only=False)
    is_word = np.isnan(numbers) & ~gaps
    if not is_word.any():
        return numbers[codes]
    words = pc.if_else(gaps, None, spellings).to_numpy(zero_copy_only=False)
    words[~is_word & ~gaps] = [number_text(number) for number in numbers[~is_word & ~gaps]]
    return _categorical(words, codes)


def as_words(column: np.ndarray | pd.Categorical | pd.Series) -> pd.Categorical:
    """Any column as words. Numbers get one spelling, so `1`, `1.0` and `01` agree between files."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(column)
    codes, distinct = pd.factorize(np.asarray(column), use_na_sentinel=False)
    return _categorical(np.array([None if np.isnan(n) else number_text(n) for n in distinct], dtype=object), codes)


def as_numbers(column: np.ndarray | pd.Categorical | pd.Series) -> np.ndarray:
    """Any column as numbers, with gaps where it has words."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(column, dtype=np.float64)
    words = pd.Categorical(column)
    return np.append(_numbers("", pa.array(words.categories, pa.string()), "."), np.nan)[words.codes]


def strays(name: str, words: pd.Categorical) -> pd.Series | None:
    """The count of each word in a column that is really numbers; None if it is a column of words."""
    counts = words.value_counts()
    counts = counts[counts > 0]
    is_word = np.isnan(as_numbers(pd.Categorical(counts.index.astype(str))))
    if is_word.all() and len(counts) and not _MANY_DOTS.fullmatch(str(counts.index[0])):
        return None
    refuse_destroyed_numbers(name, counts.index[is_word][:1000])
    return counts[is_word] if counts[is_word].sum() <= 0.1 * counts.sum() else None


def refuse_destroyed_numbers(name: str, words: Iterable[str]) -> None:
    for word in words:
        if _MANY_DOTS.fullmatch(word) and not re.fullmatch(IPV4, word):
            raise UserError(
                f"Column '{name}' holds '{word}'. A spreadsheet has taken decimal points for thousands separators "
                "and rewritten the numbers, so their true values are lost. Use the original file."
            )


def number_text(number: float) -> str:
    return str(int(number)) if abs(number) < 1e18 and number == int(number) else repr(float(number))


def _categorical(words: np.ndarray, codes: np.ndarray) -> pd.Categorical:
    merged, distinct = pd.factorize(words)
    return pd.Categorical.from_codes(merged[codes], pd.Index(distinct, dtype="str"), validate=False)


def _numbers(name: str, spellings: pa.Array, decimal: DecimalMark) -> np.ndarray:
    """The number that each spelling stands for, or NaN."""
    text = pc.replace_substring(pc.replace_substring(pc.utf8_lower(spellings), "−", "-"), "∞", "inf")
    text = pc.replace_substring_regex(text, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")  # as accountants write it
    if decimal == "unknown" and pc.any(found := pc.match_substring_regex(text, f"^{_EITHER_WAY.pattern}$")).as_py():
        raise UserError(
            f"Column '{name}' holds '{text.filter(found)[0]}', and nothing in the file shows whether the comma marks "
            "decimals or thousands. Save it with decimal points and no thousands separators."
        )
    thousands, mark = (".", ",") if decimal == "," else (",", r"\.")
    grouped = pc.match_substring_regex(text, _GROUPED.format(marks=thousands, decimal=mark))
    if decimal == ",":
        grouped = pc.and_not(grouped, pc.match_substring_regex(text, f"^{IPV4}$"))
    text = pc.if_else(grouped, pc.replace_substring_regex(text, rf"[{thousands} '’]", ""), text)
    if decimal != ".":
        text = pc.replace_substring(text, ",", ".")
    plain = pc.if_else(pc.match_substring_regex(text, _PLAIN), text, None)
    numbers = pc.cast(plain, pa.float64()).to_numpy(zero_copy_only=False).copy()
    hexadecimal = pc.match_substring_regex(text, r"^0x[0-9a-f]{1,13}$")
    numbers[hexadecimal.to_numpy(zero_copy_only=False)] = [int(n, 16) for n in text.filter(hexadecimal).to_pylist()]
    return numbers
