import csv
import io

import pytest

from earshot.cli.reports.event_text import format_sound_counts
from earshot.cli.reports.summary import FileSummary
from earshot.cli.reports.tables import AudacityLabels, EventTable
from earshot.events import Scream, SoundEvent, Speakers
from earshot.formatting import format_duration

EVENTS = [
    Speakers(0, 2, 0.9, 0.1, 1),
    Speakers(1, 3, 1.2, 0.0, 1),
    Scream(3.1, 3.4, 4.6, 0.97, -20.2),
    SoundEvent(3.0, 3.5, 4.9, 0.8, -30.0, type="dog_bark"),
    Speakers(2, 4, 0.0, 0.0, 0),
    Speakers(3, 5, 1.0, 2.1, 3),
]


@pytest.mark.parametrize(
    ("seconds", "text"), [(3.14, "0:03.1"), (59.99, "1:00.0"), (3665, "1:01:05.0")]
)
def test_format_duration(seconds, text):
    assert format_duration(seconds) == text


def test_summary():
    summary = FileSummary("a.wav", ["scream", "baby_cry", "dog_bark"], counting=True)
    summary.duration_s = 5
    for event in EVENTS:
        summary.add_event(event)
    assert (summary.men_s, summary.women_s) == (3, 1)
    assert summary.format_line() == (
        "a.wav: 0:05.0 long, 1 scream, 1 dog bark, talk 75% of the time,"
        " at most 3 at once (1 man, 2 women)"
    )


def test_sound_counts_are_plural():
    counts = {"scream": 0, "baby_cry": 2, "glass_break": 0, "crash": 3, "key": 4}
    assert format_sound_counts(counts) == ["0 screams", "2 baby cries", "3 crashes", "4 keys"]


def test_labels_join_equal_counts_and_leave_out_silence():
    labels = AudacityLabels(text := io.StringIO())
    for event in EVENTS:
        labels.add_event(event)
    labels.flush()
    assert sorted(text.getvalue().splitlines()) == [
        "0.500000\t2.500000\ttalking: 1 man, 0 women",
        "3.000000\t4.900000\tDOG BARK, confidence 80%, level -30 dBFS",
        "3.100000\t4.600000\tSCREAM, confidence 97%, level -20 dBFS",
        "3.500000\t4.500000\ttalking: 1 man, 2 women",
    ]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ('a, "b".wav', 'a, "b".wav'),
        ("=1+1.wav", "'=1+1.wav"),
        (" @home.wav", "' @home.wav"),
        ("-1.wav", "'-1.wav"),
        ("\t=1\n.wav", "\\t=1\\n.wav"),
        ("caf\udce9.wav", "caf\\udce9.wav"),
    ],
)
def test_a_file_name_stays_text_in_a_spreadsheet(name, cell):
    table = EventTable(text := io.StringIO(), ["file", "level_dbfs", "men"])
    table.add_records([{"file": name, **EVENTS[2].as_dict()}])
    (row,) = csv.DictReader(io.StringIO(text.getvalue()))
    assert row == {"file": cell, "level_dbfs": "-20.2", "men": ""}
