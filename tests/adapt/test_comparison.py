from collections import Counter

import pytest

from earshot_export.adapt.comparison import Measure, choose_verdict

MANY, ONE, NONE = Counter("abcdefgh"), Counter("a" * 9), Counter()


@pytest.mark.parametrize(
    ("misses", "false_alarms", "expected"),
    [
        ((MANY, NONE), (NONE, NONE), "BETTER"),
        ((MANY, NONE), (NONE, Counter("a")), "MIXED"),
        ((ONE, NONE), (NONE, NONE), "NO BETTER"),  # nine takes of one recording
        ((NONE, NONE), (NONE, ONE), "PERHAPS WORSE"),
        ((NONE, NONE), (NONE, MANY), "WORSE"),
    ],
)
def test_only_a_significant_gain_with_no_loss_is_better(misses, false_alarms, expected):
    measures = [Measure("misses", "", *misses), Measure("false alarms", "", *false_alarms)]
    assert choose_verdict(measures) == expected
