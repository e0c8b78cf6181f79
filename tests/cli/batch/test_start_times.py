import pytest

from earshot.cli.batch.start_times import parse_start_times
from earshot.errors import UsageError


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        ("2027-01-08 22:00", "a.wav", "2027-01-08T22:00:00"),
        ("2027-01-08T22:00:05+01:00", "a.wav", "2027-01-08T22:00:05+01:00"),
        ("%Y%m%d_%H%M%S", "cam1_20270108_220005.mp4", "2027-01-08T22:00:05"),
        ("%Y%m%d_%H%M", "20270101_0000/20270108_2200-20270108_2300.mp4", "2027-01-08T22:00:00"),
        ("%Y-%m-%d/%H/hall/%M.%S", "r/2027-01-08/22/hall/13.05.mp4", "2027-01-08T22:13:05"),
        ("%y%m%d-%H%M%z", "270108-2200Z.wav", "2027-01-08T22:00:00+00:00"),
    ],
)
def test_a_time_or_a_pattern(text, path, expected):
    assert [time.isoformat() for time in parse_start_times(text, [path])] == [expected]


@pytest.mark.parametrize(
    ("text", "paths", "message"),
    [
        ("22:00", ["a.wav"], "such as 2027"),
        ("2027-01-08T22:00", ["a.wav", "b.wav"], "2 files"),
        ("%H%M", ["2200.wav"], "needs %Y"),
        ("%Y%m%d%H%H", ["202701082222.wav"], "each once"),
        ("%Y%m%d_%H", ["20271308_22.wav"], "20271308_22.wav has no time"),
    ],
)
def test_an_ambiguous_time_is_refused(text, paths, message):
    with pytest.raises(UsageError, match=message):
        parse_start_times(text, paths)
