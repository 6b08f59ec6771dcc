"""What a cell means: a number, a word or a gap."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from idsenv.data.reading.ports import is_port_column, port_of
from idsenv.errors import UserError

type Column = np.ndarray | pd.Categorical  # float64, or words
DecimalMark = Literal[".", ",", "unknown"]

GAPS = frozenset([
    "", *("-" * length for length in range(1, 9)), "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "(empty)",
    "<na>", "#div/0!",
])  # fmt: skip
TRUTH_VALUES = {"true": 1, "t": 1, "1": 1, "false": 0, "f": 0, "0": 0}  # one tool may write any of these
IPV4 = r"(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|inf|infinity)$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}([{marks} '’]\d{{3}})+({decimal}\d*)?$"
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MANY_DOTS = re.compile(r"[+-]?\d{1,3}(\.\d{3}){2,}")
_NUMBER_LIKE = re.compile(r"[+-]?([\d.,]*\d[\d.,]*(e[+-]?\d+)?|inf|infinity|0x[0-9a-f]+)", re.IGNORECASE)
_WITH_SUFFIX = r"\d+([.,]\d+ ?| )[kKMGT]"  # nfdump's 1.2 M
_WITH_BARE_SUFFIX = r"\d+[kKMGT]"  # 5G is a size only among other numbers
_POWERS_OF_1000 = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_MAY_BE_A_NUMBER = r"(?i)^[+−(-]?([\d.,'’ e+−-]+[)kmgt]?|inf|infinity|∞|0x[0-9a-f]+)$"


def is_gap(text: str) -> bool:
    return text.strip().lower() in GAPS


def looks_like_number(text: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(text.strip()) or re.fullmatch(_WITH_SUFFIX, text.strip()))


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


def interpret(name: str, cells: pa.Array, decimal: DecimalMark) -> Column:
    """One block of one column: numbers if every cell is a number or a gap, else trimmed words."""
    is_text = pa.types.is_string(cells.type)
    if not pa.types.is_dictionary(cells.type) and (decimal != "," or not is_text):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pc.cast(cells[:50], pa.float64(), safe=False)  # a failing cast is slow, so let words fail on a few
            return np.asarray(pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    # Distinct spellings are usually few, so each is looked at once.
    encoded = cells if pa.types.is_dictionary(cells.type) else pc.dictionary_encode(pc.cast(cells, pa.string()))
    spellings = pa.concat_arrays([pc.fill_null(encoded.dictionary, ""), pa.array([""])])  # the last is for nulls
    codes = pc.fill_null(encoded.indices.cast(pa.int32()), len(spellings) - 1).to_numpy()
    if not pc.all(pc.string_is_ascii(spellings)).as_py():
        spellings = pc.utf8_normalize(spellings, "NFKC")
    spellings = pc.utf8_trim(spellings, " \0\t\r\n\ufeff\u200b")
    numbers = _numbers(name, spellings, decimal)
    gaps = pc.is_in(pc.utf8_lower(spellings), pa.array(GAPS)).to_numpy(zero_copy_only=False)
    is_word = np.isnan(numbers) & ~gaps
    if is_word.any() and is_port_column(name):
        numbers[is_word] = [port_of(word) or np.nan for word in spellings.filter(is_word).to_pylist()]
        is_word &= np.isnan(numbers)
    if is_word.any() and _are_durations(name, spellings.filter(is_word)):
        numbers[is_word] = pd.to_timedelta(spellings.filter(is_word).to_pylist()).total_seconds()
        return numbers[codes]
    if not is_word[codes].any():
        return numbers[codes]
    words = pc.if_else(gaps, None, spellings).to_numpy(zero_copy_only=False)
    words[~is_word & ~gaps] = [number_text(number) for number in numbers[~is_word & ~gaps]]
    return _categorical(words, codes)


def as_words(column: Column | pd.Series) -> pd.Categorical:
    """Any column as words. Numbers get one spelling, so `1`, `1.0` and `01` agree between files."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(column)
    codes, distinct = pd.factorize(np.asarray(column), use_na_sentinel=False)
    words = [None if np.isnan(number) else number_text(number) for number in distinct]
    return _categorical(np.array(words, dtype=object), codes)


def as_numbers(column: Column | pd.Series) -> np.ndarray:
    """Any column as numbers, with gaps where it has words. A column of true and false becomes 1 and 0."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(column, dtype=np.float64)
    words = pd.Categorical(column)
    numbers = words.categories[:7].str.lower().map(TRUTH_VALUES).to_numpy(dtype=float)
    if len(numbers) < len(words.categories) or np.isnan(numbers).any():
        numbers = _numbers("", pa.array(words.categories, pa.string()), ".")
    return np.append(numbers, np.nan)[words.codes]


def strays(name: str, pieces: Iterable[Column]) -> pd.Series | None:
    """The count of each word in a column that is really numbers; None if it is a column of words."""
    numbers, word_counts = 0, []
    for piece in pieces:
        if isinstance(piece, np.ndarray):
            numbers += int((~np.isnan(piece)).sum())
            continue
        with_gaps_first = np.bincount(piece.codes + np.int64(1), minlength=len(piece.categories) + 1)
        counts = pd.Series(with_gaps_first[1:], piece.categories)
        is_word = np.isnan(_numbers("", pa.array(piece.categories, pa.string()), "."))
        numbers += int(counts[~is_word].sum())
        word_counts.append(counts[is_word & (counts > 0)])
    words = pd.concat(word_counts)
    if numbers or (len(words) and _MANY_DOTS.fullmatch(words.index[0])):
        refuse_destroyed_numbers(name, words.index[:1000])
    return words.groupby(level=0, sort=False).sum() if words.sum() <= 0.1 * (words.sum() + numbers) else None


def refuse_destroyed_numbers(name: str, words: Iterable[str]) -> None:
    for word in words:
        if _MANY_DOTS.fullmatch(word) and not re.fullmatch(IPV4, word):
            raise UserError(
                f"Column '{name}' holds '{word}'. A spreadsheet has taken decimal points for thousands separators "
                "and rewritten the numbers, so their true values are lost. Use the original file."
            )


def number_text(number: float) -> str:
    return str(int(number)) if abs(number) < 1e18 and number == int(number) else repr(float(number))


def _are_durations(name: str, words: pa.Array) -> bool:
    """As nfdump and pandas write them. Without its days, only the column's name tells one from a time of day."""
    days = r"(\d{1,4} days? )" + ("?" if re.search(r"(?i)dur|elapsed", name) else "")
    pattern = rf"^{days}\d\d:[0-5]\d:[0-5]\d(\.\d{{1,9}})?$"
    return bool(_matches(words[:1], pattern).all() and _matches(words, pattern).all())


def _categorical(words: np.ndarray, codes: np.ndarray) -> pd.Categorical:
    merged, distinct = pd.factorize(words)
    return pd.Categorical.from_codes(merged[codes], pd.Index(distinct, dtype="str"), validate=False)


def _numbers(name: str, spellings: pa.Array, decimal: DecimalMark) -> np.ndarray:
    """The number that each spelling stands for, or NaN."""
    numbers = np.full(len(spellings), np.nan)
    possible = _matches(spellings, _MAY_BE_A_NUMBER)
    if not possible.any():
        return numbers
    text = spellings.filter(possible)
    numbers[possible] = _written_out(name, text, decimal)
    has_suffix = _matches(text, f"^{_WITH_SUFFIX}$")
    if has_suffix.any() or not np.isnan(numbers).all():
        has_suffix |= _matches(text, f"^{_WITH_BARE_SUFFIX}$")
    if has_suffix.any():
        sizes = pc.utf8_lower(text.filter(has_suffix))
        scales = [_POWERS_OF_1000[size[-1]] for size in sizes.to_pylist()]
        values = _written_out(name, pc.utf8_rtrim(sizes, "kmgt "), "," if decimal == "," else ".") * scales
        numbers[np.flatnonzero(possible)[has_suffix]] = values.round(3)
    return numbers


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False))


def _written_out(name: str, spellings: pa.Array, decimal: DecimalMark) -> np.ndarray:
    if decimal != "," and _matches(spellings, _PLAIN).all():
        return np.array(pc.cast(spellings, pa.float64()).to_numpy())
    text = pc.replace_substring(pc.replace_substring(pc.utf8_lower(spellings), "−", "-"), "∞", "inf")
    text = pc.replace_substring_regex(text, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")  # as accountants write it
    if decimal == "unknown":
        unclear = text.filter(pc.match_substring_regex(text, f"^{_EITHER_WAY.pattern}$"))
        if len(unclear):
            raise UserError(
                f"Column '{name}' holds '{unclear[0]}', and nothing in the file shows whether the comma marks "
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
    values = [int(digits, 16) for digits in text.filter(hexadecimal).to_pylist()]
    numbers[hexadecimal.to_numpy(zero_copy_only=False)] = values
    return numbers
