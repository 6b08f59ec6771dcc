"""What older stores, bundles and links leave unsaid. It is plain data, so no later default can change its meaning."""

from typing import Any

Json = dict[str, Any]

# The settings that idsenv 0.1.0 did not have, each with the value that gives what 0.1.0 did.
_LATER_SETTINGS: Json = {
    "algorithm": "dqn",
    "double": False,
    "dueling": False,
    "replay": "uniform",
    "loss": "squared",
    "counted_features": 400,
    "bins": 0,
    "without": "",
    "top_features": 0,
    "folds": 5,
    "guard": "prototypes",
    "reward": "table",
    "class_weights": "",
    "confidence_reward": False,
    "game": "detection",
    "block_cost": 5.0,
    "damage_cost": 3.0,
    "clean_reward": 1.0,
    "attacker_share": 0.3,
    "stealth": 0.6,
    "host_flows": 40,
    "harmless_flows": 8,
    "rules": "",
    "harden": 0.0,
    "attacker_controls": "",
    "evasion_test": False,
}


def with_later_settings(config: Json) -> Json:
    """Each setting that is missing gets the value that gives what the earlier release did."""
    config = _LATER_SETTINGS | config
    had_bins = str(config["bins"]) != "0" and config["game"] == "detection"  # a link holds text
    return {"bin_edges": "quantiles" if had_bins else "tree"} | config


def scores_by_variant(report: Json) -> Json:
    """Formats 1 and 2 had a key for each variant and part. This takes them out of a report or a run."""
    scores = {}
    for variant, prefix in {"model": "", "agent": "agent_", "matched": "matched_"}.items():
        by_part = {part: report.pop(prefix + part, None) for part in ("validation", "test")}
        if all(by_part.values()):
            scores[variant] = by_part
    return scores
