"""A format 1 bundle gives the alerts that the released version gave with it."""

from pathlib import Path

import pytest
from fixtures.sounds import scene, scream

from earshot import Bundle, Pipeline

BUNDLE = Bundle(Path(__file__).parents[1] / "released" / "bundle")
SAMPLES = scene(26, [2], [(6, scream(seconds=18, seed=1))])
# (start, decided_at, confidence), as version 0.1.0 computed them.
EXPECTED = [(2.0, 2.2, 0.991), (6.0, 6.3, 1.0), (21.2, 21.4, 0.996)]


def test_it_keeps_its_id_and_lists_the_scream():
    assert BUNDLE.manifest.id == "92a9aba032e2f4d9"
    assert [sound.name for sound in BUNDLE.manifest.sounds] == ["scream"]


def test_its_alerts_are_those_of_the_released_version():
    alerts = Pipeline(BUNDLE, only="screams").feed(SAMPLES)
    actual = [(alert.start, alert.decided_at, alert.confidence) for alert in alerts]
    assert actual == [pytest.approx(alert, abs=0.005) for alert in EXPECTED]


def test_the_verifier_runs_at_every_other_step_of_a_long_sound():
    steps = []
    Pipeline(BUNDLE, only="screams", on_step=steps.append).feed(SAMPLES)
    verified = [step.embedding is not None for step in steps]
    assert all(verified[70:120])
    assert sum(verified[170:210]) == 20
