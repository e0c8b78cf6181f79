import json
import math

import numpy as np
import pytest

from earshot_benchmarks.harness.intervals import (
    bootstrap_mean,
    bootstrap_proportion,
    bootstrap_rate,
)
from earshot_benchmarks.harness.report import Figure, tabulate_figures, write_report


def test_tables_are_saved_as_markdown_and_as_strict_json(tmp_path):
    figures = {"a|b": Figure(0.25, interval=(0.2, 0.3)), "none": Figure(math.nan)}
    write_report(tmp_path, "x", [tabulate_figures("Title", figures)], {})
    assert r"| a\|b | 25.0% (20.0 to 30.0) |" in (tmp_path / "x.md").read_text()
    rows = json.loads((tmp_path / "x.json").read_text())["tables"][0]["rows"]
    assert [row["Result"]["value"] for row in rows] == [0.25, None]


def test_copies_within_a_group_do_not_narrow_the_interval():
    values, groups = np.arange(20) % 2, np.arange(20)
    figure = bootstrap_mean(values, groups)
    assert figure.interval[0] < figure.value == 0.5 < figure.interval[1]
    assert bootstrap_mean(values.repeat(50), groups.repeat(50)) == figure


@pytest.mark.parametrize(("flag", "expected"), [(False, (0, 0.3085)), (True, (0.6915, 1))])
def test_a_proportion_of_0_or_1_has_the_exact_interval_of_its_groups(flag, expected):
    figure = bootstrap_proportion(np.full(100, flag), np.arange(100) // 10)
    assert figure.interval == pytest.approx(expected, abs=1e-4)


def test_a_rate_of_0_has_an_interval_that_more_seeds_of_the_same_clips_do_not_narrow():
    counts, hours, groups = np.zeros(10), np.full(10, 0.2), np.arange(10)
    assert bootstrap_rate(counts, hours, groups).interval == pytest.approx((0, 1.844), abs=1e-3)
    repeated = bootstrap_rate(*(each.repeat(3) for each in (counts, hours, groups)), seed_count=3)
    assert repeated.interval == pytest.approx((0, 1.844), abs=1e-3)


def test_no_interval_is_given_for_equal_values_or_for_too_few_groups():
    assert bootstrap_mean(np.ones(20), np.arange(20)).interval is None
    assert bootstrap_mean(np.arange(20), np.arange(20) % 2).interval is None
