"""Each section of the benchmarks, and the module that holds it."""

SECTIONS = {
    **dict.fromkeys(["updates", "variants", "defender", "sooner", "worker", "scale", "study"], "training"),
    **dict.fromkeys(["files", "memory", "captures", "review_round"], "files"),
    **dict.fromkeys(["first_point", "watched", "refresh", "decision_map", "compare", "classroom"], "pages"),
    **dict.fromkeys(["features", "more_features"], "features"),
    **dict.fromkeys(["other_tools", "cross_dataset"], "tools"),
    **dict.fromkeys(["research_features", "flow_features", "many_runs"], "research"),
    "own_reward": "training",
    "streaming": "streaming",
    **dict.fromkeys(["reasons", "reasons_time"], "reasons"),
    "rejax": "peer",
    "papers": "published",
    "lab": "lab",
    "homework": "homework",
    "evasion": "evasion",
    **dict.fromkeys(
        [
            "algorithms",
            "defending",
            "reviewing",
            "zero_day",
            "boosting",
            "forest",
            "hidden",
            "continuing",
            "another_network",
        ],
        "quality",
    ),
}
