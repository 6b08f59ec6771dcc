import pytest

from idsenv.config import PRESETS, RunConfig, SettingsError, preset


@pytest.mark.parametrize(("ratio", "width"), [("1/2", 20), ("2/3", 27), (1, 41), ("3/2", 62), ("sqrt", 6), (0.001, 1)])
def test_a_ratio_is_of_the_source_features(ratio, width):
    assert preset(hidden_ratio=ratio, hidden_layers=3).widths(41) == [width] * 3


def test_ratio_and_widths_clear_each_other():
    explicit = preset(hidden="30x20")
    assert (explicit.hidden_ratio, explicit.widths(41)) == (None, [30, 20])
    assert explicit.changed({"hidden_ratio": "1"}).hidden is None
    assert RunConfig(hidden="5").widths(41) == [5]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("gamma", 1),
        ("gamma", "nan"),
        ("hidden_ratio", "1/0"),
        ("hidden_ratio", "0"),
        ("hidden", "0"),
        ("hidden", "10x"),
        ("steps_per_episode", "often"),
        ("epsilon_min", 0.95),
        ("replay_size", 10),
        ("task", "guess"),
        ("gama", 0.5),
    ],
)
def test_an_impossible_value_is_blamed_on_its_field(key, value):
    with pytest.raises(SettingsError) as refusal:
        preset(**{key: value})
    assert list(refusal.value.problems) == [key]


def test_epsilon_decays_each_episode_to_its_floor():
    config = preset(epsilon_start=0.8, epsilon_decay=0.5, epsilon_min=0.15)
    assert [config.epsilon(done) for done in range(4)] == [0.8, 0.4, 0.2, 0.15]


def test_presets_follow_the_papers():
    gulmez, alavizadeh = PRESETS["gulmez-2021"], PRESETS["alavizadeh-2022"]
    assert (gulmez.widths(41), gulmez.task, gulmez.steps(125_973), gulmez.dropout) == ([27], "binary", 126, 0.3)
    assert (alavizadeh.widths(41), alavizadeh.episodes, alavizadeh.gamma) == ([100, 100], 200, 0.001)


@pytest.mark.parametrize("config", PRESETS.values())
def test_every_preset_survives_text(config):
    assert RunConfig.model_validate_json(config.model_dump_json()) == config
    assert RunConfig().changed({key: str(value) for key, value in config if value is not None}) == config
