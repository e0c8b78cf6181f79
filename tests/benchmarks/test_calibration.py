import json

from fixtures.generated_split import generated_corpus, generated_split

from earshot_benchmarks.calibration.__main__ import main, summarize_trials
from earshot_benchmarks.calibration.trials import Outcome, Trial

__all__ = ["generated_corpus", "generated_split"]


def test_only_repeats_that_alerted_count_and_the_worst_home_is_shown():
    silent, kept, lost = (Outcome("a", *each) for each in [(0, 0), (1, 1), (1, 0)])
    trials = [
        Trial("scream", 50, 1, [silent, kept, lost], [kept] * 9 + [lost]),
        Trial("scream", 50, 0, [lost, lost], [kept, silent]),
        Trial("scream", 50, 0, [], [kept]),
    ]
    assert list(map(str, summarize_trials(trials))) == ["5", "1", "4 → 1", "25.0%", "5.0", "10.0"]


def test_the_command_reports_every_sound(generated_corpus, generated_split, tmp_path):
    assert main([str(generated_corpus), str(tmp_path), "--seeds=1"]) == 0
    table, _ = json.loads((tmp_path / "calibration.json").read_text())["tables"]
    assert len(table["rows"]) == 5
