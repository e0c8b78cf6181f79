import pytest

from earshot.cli.reports.plots import draw_analysis
from earshot.cli.reports.traces import Timeline
from earshot.events import SoundEvent
from earshot.pipeline import Step


def test_each_sound_has_a_panel_with_its_own_scores_threshold_and_alerts():
    timeline = Timeline({"scream": 2.0, "dog_bark": 1.0}, counting=False)
    timeline.add_step(Step(0.1, -20, {"scream": -3.0, "dog_bark": 4.0}, None, [], []))
    timeline.add_event(SoundEvent(0.0, 0.1, 0.1, 0.9, -20, type="dog_bark"))
    _, *panels = draw_analysis("a.wav", "", timeline).axes
    assert [panel.get_ylabel() for panel in panels] == ["scream", "dog\nbark"]
    assert [panel.patches[0].get_data().values[0] for panel in panels] == [-3, 4]
    assert [panel.lines[0].get_ydata()[0] for panel in panels] == [2, 1]
    alert_times = [[line.get_xdata()[0] for line in panel.lines[1:]] for panel in panels]
    assert alert_times == [[], [pytest.approx(0.1)]]
