"""Using fewer features: all but those that the user names, or only those that say most about the class."""

import difflib
import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from idsenv.config import RunConfig, SettingsError
from idsenv.data.frames import Frame, columns_at
from idsenv.data.identity import Kind, compared_as
from idsenv.data.reading.cells import as_numbers, as_words
from idsenv.data.reading.names import name_key, quoted
from idsenv.data.sampling import subsample

_RECORDS, _GROUPS = 50_000, 32


def left_out(config: RunConfig, features: Collection[str]) -> list[str]:
    """The features that `without` names, as the dataset spells and orders them."""
    found = {feature_named(name, features, "without") for name in config.left_out}
    if len(found) < len(config.left_out):
        raise SettingsError({"without": "That names one feature twice, in different spellings."})
    if found and len(found) == len(features):
        raise SettingsError({"without": "That leaves out every feature, so there would be nothing to learn from."})
    return [name for name in features if name in found]


def feature_named(name: str, features: Collection[str], key: str) -> str:
    """A name that was given in the setting `key`, as the dataset spells it."""
    by_key = {_feature_key(feature): feature for feature in features}
    if _feature_key(name) not in by_key:
        raise SettingsError({key: _no_such_feature(name, by_key)})
    return name if name in features else by_key[_feature_key(name)]


def _feature_key(name: str) -> str:
    """Commas and semicolons separate names in a setting, so a name may be written without them."""
    return name_key(re.sub("[,;]", "", name))


def _no_such_feature(name: str, by_key: dict[str, str]) -> str:
    problem = f"The dataset has no feature '{name}'."
    if "," in name and all(_feature_key(piece) in by_key for piece in name.split(",")):
        return f"{problem} Put semicolons between several features."
    nearest = by_key[difflib.get_close_matches(_feature_key(name), by_key, n=1, cutoff=0)[0]]
    comma = " In a list of values, write that name without its commas." if "," in nearest else ""
    return f"{problem} The nearest name is '{nearest}'.{comma} Its features are {quoted(by_key.values(), 12)}."


def top_features(
    frame: Frame, rows: np.ndarray, truth: np.ndarray, features: dict[str, Kind], count: int
) -> dict[str, Kind]:
    """The `count` features with the most mutual information with the class, in their own order."""
    if not 0 < count < len(features):
        return features
    from sklearn.metrics import mutual_info_score  # slow to import

    used, information = subsample(np.arange(len(rows)), truth, _RECORDS), {}
    for (name, kind), values in zip(features.items(), columns_at(frame, features, rows[used]), strict=True):
        if kind == "number":
            numbers = as_numbers(values)
            groups = np.searchsorted(np.sort(numbers)[:: len(numbers) // _GROUPS + 1], numbers)
        else:  # rare values share a group, or a column of ids would seem to know everything
            words = compared_as(pd.Index(as_words(values), dtype="str"), kind)
            groups = words.value_counts().index[:_GROUPS].get_indexer(words)
        information[name] = mutual_info_score(truth[used], groups)
    best = sorted(information, key=lambda name: information[name], reverse=True)[:count]
    return {name: kind for name, kind in features.items() if name in best}
