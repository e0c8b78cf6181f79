from earshot.cli.display import StatusLine
from earshot.pipeline import Step


def render(scores, width=80, is_deaf=False):
    line = StatusLine()
    line.talkers, line.is_deaf = "talking: 1 man, 0 women", is_deaf
    line.update_meters(Step(2.1, -40, scores, None, [], []), dict.fromkeys(scores, 3))
    return line.render("", width).removeprefix("\r\x1b[K")


def test_the_line_fits_the_terminal_and_marks_the_threshold():
    expected = "level [######      ]  -40 dB  scream [######|      ]  talking: 1 ma"
    assert render({"scream": 3}, width=68) == expected


def test_another_sound_is_shown_only_near_its_threshold():
    assert "scream [" in render({"scream": -9, "dog_bark": -5})
    assert "dog bark [######|#" in render({"scream": -9, "dog_bark": 5})


def test_a_muted_sensor_shows_no_score_and_a_deaf_one_no_meters():
    assert "|" not in render({})
    assert render({"scream": 3}, is_deaf=True) == "NOT HEARING"
