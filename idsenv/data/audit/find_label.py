"""Which column is the label, and which class is normal."""

import re

import pandas as pd

from idsenv.data.labels import MAX_CLASSES, NO, NORMAL_WORDS, YES, Labels, class_counts, label_key, tidy
from idsenv.data.reading.cells import as_words
from idsenv.data.reading.layouts import layout_of
from idsenv.data.reading.table import match_names, quoted
from idsenv.errors import UserError

# Names without punctuation, best first: an attack category beats a plain label, which beats a subcategory.
_CATEGORY = r"(attack|threat|intrusion|malware)(cat|category|type|class|family)|detailedlabel"
_PLAIN = r"(class|traffic|binary|multi|multiclass|true|flow)?labels?\d?|x?attacks?|class(es|name|ification)?|target"
_FLAG = r"(is)?(attack|malicious|anomaly|anomalous|intrusion|normal|benign)(label|flag|detected)?|groundtruth|outcome"
_FINER = r"(attack)?sub(cat|category|class|type|label)|attackname"
_VAGUE = r"(traffic)?(category|cat|type)|result|status|verdict|marker|y"
_RANKS = (_CATEGORY, "category", _PLAIN, _FLAG, _VAGUE, _FINER)
_CLEARLY_NORMAL = NORMAL_WORDS - {"good", "clean", "background", "safe", "natural", "ok"}  # those may describe anything
_SAMPLE_ROWS = 100_000
LABEL_HINT = "--label COLUMN chooses the label column."


def is_label_name(name: str) -> bool:
    """Whether the name alone says that a column is an answer. `type` or `status` could be anything."""
    return _named(name, _CATEGORY, _PLAIN, _FLAG, _FINER)


def find_labels(frame: pd.DataFrame, column: str | None, notes: list[str]) -> Labels | None:
    """The label rule for a table, using `column` if the user named one. None, with a note, if it is unclear."""
    candidates = _candidates(frame)
    if column is None:
        column = _choose(frame, candidates, notes)
    elif (column := match_names([wanted := column], frame.columns).get(wanted)) is None:
        raise UserError(f"There is no column '{wanted}'. The columns are {quoted(frame.columns, 100)}.")
    if column is None:
        return None

    words = as_words(frame[column])
    if len(words.categories) > 10 * MAX_CLASSES:
        raise _too_many(column, len(words.categories))
    spellings = _spellings(words, frame.columns)
    if len(present := {spellings[label_key(label)] for label in words.categories}) > MAX_CLASSES:
        raise _too_many(column, len(present))
    labels = Labels(column=column, normal=_normal_among(present, column), spellings=spellings)
    flags = (name for name in candidates if name != column and _is_flag(frame[name]) and _tells(frame, column, name))
    return _with_normal(frame, labels, next(flags, None), notes)


def _named(name: str, *patterns: str) -> bool:
    return bool(re.fullmatch("|".join(patterns), re.sub(r"[\W_]+", "", name).lower()))


def _keys(column: pd.Series) -> set[str]:
    return {label_key(label) for label in as_words(column).categories[: 10 * MAX_CLASSES]}


def _is_flag(column: pd.Series) -> bool:
    keys = _keys(column)
    return len(keys) <= 2 and bool(keys & (NORMAL_WORDS | NO | YES))


def _candidates(frame: pd.DataFrame) -> list[str]:
    """Columns that are named like a label or hold a word for normal, best first."""
    found = [
        name
        for name, column in frame.items()
        if (_named(name, *_RANKS) and column.notna().any())
        or (column.dtype != float and _keys(column) & _CLEARLY_NORMAL)
    ]
    return sorted(found, key=lambda name: [*(_named(name, rank) for rank in _RANKS), True].index(True))


def _tells(frame: pd.DataFrame, finer: str, coarser: str) -> bool:
    """Whether knowing one column all but settles the other."""
    rows = frame[[finer, coarser]].iloc[:: len(frame) // _SAMPLE_ROWS + 1]
    keys = {name: as_words(rows[name]).map(label_key, na_action="ignore") for name in rows}
    pairs = pd.DataFrame(keys).astype("str").fillna("").value_counts()
    errors = len(rows) - pairs.groupby(level=0).max().sum()
    return bool(errors <= 0.02 * (len(rows) - pairs.groupby(level=1).sum().max()))


def _choose(frame: pd.DataFrame, candidates: list[str], notes: list[str]) -> str | None:
    holds_normal = [name for name in candidates if _keys(frame[name]) & NORMAL_WORDS]
    sure = [name for name in candidates if is_label_name(name)]
    answers = [name for name in candidates if _named(name, "category|y|result|verdict")]
    likely = (
        sure or [name for name in holds_normal if _named(name, _VAGUE)] or list(dict.fromkeys(holds_normal + answers))
    )
    if not likely:
        notes.append("No label column was found. If the file has one, choose it.")
        return None
    anchor = next((name for name in likely if not _named(name, _FINER)), likely[0])
    rivals = [
        name
        for name in likely
        if not (_named(name, _FINER) or name == anchor or _tells(frame, name, anchor) or _tells(frame, anchor, name))
    ]
    if rivals:
        notes.append(f"The label could be {quoted([anchor, *rivals])}, which disagree. Choose one.")
        return None
    if not sure and not _named(anchor, _VAGUE):
        notes.append(f"'{anchor}' is taken for the label because it has a value for normal traffic. Check that it is.")
    if not _is_flag(frame[anchor]):
        return anchor
    # A yes-or-no label gives way to a category that agrees with it.
    finer = (name for name in candidates if name != anchor and _tells(frame, name, anchor))
    worded = (name for name in finer if frame[name].dtype != float or _named(name, _CATEGORY))
    is_constant = len(_keys(frame[anchor])) == 1  # then anything agrees with it, so only a name can tell
    return next(
        (
            name
            for name in worded
            if len(_keys(frame[name])) <= MAX_CLASSES
            and (frame[anchor].dtype == float or not _is_flag(frame[name]))
            and (not is_constant or name in holds_normal or _named(name, _CATEGORY, "category", _PLAIN))
        ),
        anchor,
    )


def _spellings(words: pd.Categorical, columns: pd.Index) -> dict[str, str]:
    """Each label's class: the layout's, or else the label's commonest spelling."""
    spellings: dict[str, str] = {}
    for label in class_counts(words):
        spellings.setdefault(label_key(label), tidy(label))
    normal = next((name for key, name in spellings.items() if key in NORMAL_WORDS - {"background"}), None)
    for key in spellings:
        if normal and key in NORMAL_WORDS:
            spellings[key] = normal
        elif len(key) > 3:
            spellings[key] = spellings.get(key.removesuffix("s"), spellings[key])
    layout = layout_of(columns)
    families = layout.families.items() if layout else ()
    known = {label_key(label): family for family, members in families for label in [family, *members.split()]}
    is_layouts_own = any(key in known for key in spellings.keys() - NORMAL_WORDS)
    return spellings | known if is_layouts_own else spellings


def _normal_among(classes: set[str], column: str) -> str | None:
    keys = {label_key(name): name for name in sorted(classes)}
    wanted = NORMAL_WORDS
    if keys.keys() <= NO | YES:
        wanted = YES if _named(column, "(is)?(normal|benign)") else NO
    mentions = [name for key, name in keys.items() if re.search(r"(?<!not )(?<!non )\b(normal|benign)\b", key)]
    return next((name for key, name in keys.items() if key in wanted), mentions[0] if len(mentions) == 1 else None)


def _with_normal(frame: pd.DataFrame, labels: Labels, flag: str | None, notes: list[str]) -> Labels:
    """Settle what blank labels mean and, for coded classes, which code is normal."""
    blanks = int(frame[labels.column].isna().sum())
    is_category = _named(labels.column, _CATEGORY, _FINER, _VAGUE, "attack")
    is_often_blank = blanks > len(frame) / 5 and frame[labels.column].dtype != float  # too many to be oversights
    update: dict[str, str | None] = {}
    flag_words = as_words(frame[flag]) if flag else None
    says_normal = _normal_among(set(flag_words.categories), str(flag)) if flag_words is not None else None
    if flag_words is not None and says_normal:
        is_normal = flag_words.isin([v for v in flag_words.categories if label_key(v) == label_key(says_normal)])
        among_normal = list(class_counts(labels.classes(frame)[is_normal]))
        own_name = says_normal if label_key(says_normal) in NORMAL_WORDS else "Normal"
        normal = labels.normal or (among_normal[0] if len(among_normal) == 1 else None if among_normal else own_name)
        update = {"normal": normal, "blank": normal, "flag": flag, "flag_normal": label_key(says_normal)}
    elif blanks and not flag and labels.normal is None and (is_category or is_often_blank):
        update = {"normal": "Normal", "blank": "Normal"}
        notes.append(f"{blanks:,} record(s) have no attack in '{labels.column}', and are taken to be Normal.")
    elif labels.normal and label_key(labels.normal) not in NORMAL_WORDS:
        notes.append(f"In '{labels.column}', {labels.normal} is taken to mean normal traffic.")
    return labels.model_copy(update=update)


def _too_many(column: str, count: int) -> UserError:
    return UserError(
        f"The label column '{column}' has {count:,} different values; the limit is {MAX_CLASSES} classes. "
        "If it is not the label, choose another column, or check that the header fits the rows.",
        LABEL_HINT,
    )
