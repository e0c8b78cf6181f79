import pytest

from earshot.errors import UsageError
from earshot.models.bundle import Bundle
from earshot_training.recipe import PRESETS, load_recipe
from earshot_training.run import NETWORKS, SHIPPED_RUN, read_trained_record


@pytest.mark.parametrize("preset", [path.stem for path in PRESETS.glob("*.toml")])
def test_a_preset_keeps_what_it_does_not_mention(preset):
    assert load_recipe(preset).gmm.components == 32


def test_a_recipe_can_leave_a_teacher_out(tmp_path):
    (tmp_path / "mine.toml").write_text("detector.teachers = { yamnet = 1 }")
    assert load_recipe(tmp_path / "mine.toml").detector.teachers == {"yamnet": 1}


def test_the_shipped_run_made_the_shipped_bundle():
    made_from = Bundle().manifest.provenance
    for name in NETWORKS:
        record = read_trained_record(SHIPPED_RUN, name)
        assert (record.recipe, record.steps) == (
            made_from["recipe"][name],
            made_from["steps"][name],
        )


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("counter.stepz = 3", "stepz"),
        ("detector.batch = 0", "detector.batch"),
        ("[gmm", "mine"),
        ("other_sounds.cats.timbre = 'babycry'", "babycry"),
    ],
)
def test_a_wrong_recipe_names_the_cause(tmp_path, text, named):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(UsageError, match=named):
        load_recipe(tmp_path / "mine.toml")
