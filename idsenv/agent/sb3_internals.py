"""What Stable-Baselines3 keeps private. Its other private names are used only inside its subclasses."""

from stable_baselines3.common.base_class import BaseAlgorithm


def episodes_ended(model: BaseAlgorithm) -> int:
    """Over all of its environments. Only an algorithm that learns from replay counts them."""
    return model._episode_num


def updates_made(model: BaseAlgorithm) -> int:
    return model._n_updates


def unsaved_attributes(model: BaseAlgorithm) -> list[str]:
    """Those that `save` does not pickle, such as the environment and the replay buffer."""
    return model._excluded_save_params()
