import json
import shutil

import numpy as np
import pytest
from fixtures import sounds

from earshot.errors import UsageError
from earshot.sample_grid import SAMPLE_RATE
from earshot.speakers.counter import PAIRS
from earshot_benchmarks.counting.__main__ import SECTIONS, main
from earshot_benchmarks.counting.conversation import EXCLUDED, compute_totals, read_rttm
from earshot_benchmarks.counting.mixtures import TalkerMixer, compute_squared_errors
from earshot_benchmarks.counting.results import CountResults
from earshot_benchmarks.counting.tables import compute_changes_per_minute

RTTM = """;; a comment
SPEAKER talk 1 0.0 4.0 <NA> <NA> anna <NA> <NA>
SPEAKER talk 1 2.5 2.5 <NA> <NA> bert <NA> <NA>
SPEAKER talk 1 3.0 1.0 <NA> <NA> bert <NA> <NA>
"""


def test_always_answering_the_mean_has_the_variance_of_the_pairs():
    errors = compute_squared_errors(PAIRS, PAIRS.mean(axis=0))
    assert errors.mean() == pytest.approx(0.0722, abs=1e-4)


def test_a_window_is_excluded_if_someone_talks_for_at_most_half_of_it(tmp_path):
    (tmp_path / "talk.rttm").write_text(RTTM)
    totals = compute_totals(read_rttm(tmp_path / "talk.rttm", 7 * SAMPLE_RATE), 7)
    assert totals.tolist() == [1, EXCLUDED, 2, EXCLUDED, EXCLUDED, 0]


def test_a_damaged_rttm_line_is_named(tmp_path):
    (tmp_path / "talk.rttm").write_text(RTTM.replace("2.5 2.5", "2,5 2,5"))
    with pytest.raises(UsageError, match="line 3"):
        read_rttm(tmp_path / "talk.rttm", SAMPLE_RATE)


def test_a_paper_mixture_holds_that_many_distinct_voices_of_each_sex(generated_split):
    samples, counts = TalkerMixer(generated_split, 0).mix_paper(3, 2)
    power = np.abs(np.fft.rfft(samples[:SAMPLE_RATE])) ** 2  # a bin for each hertz
    men, women = power[100:128] > power.max() / 2, power[200:256] > power.max() / 2
    assert (men.sum(), women.sum()) == (3, 2)
    assert counts.tolist() == [[3, 2]] * 4


def test_a_conversation_has_pauses_single_voices_and_overlaps(generated_split):
    samples, counts = TalkerMixer(generated_split, 0).mix_conversation(2, 200)
    totals = counts.sum(axis=1)
    assert set(totals) == {0, 1, 2}
    power = (samples**2).reshape(200, -1).mean(axis=1)
    power = power[1:] + power[:-1]
    assert power[totals == 0].mean() < power[totals == 1].mean() < power[totals == 2].mean()


def test_the_errors_of_known_answers():
    true, estimated = [[1, 0], [1, 0], [0, 1], [0, 1]], [[1, 0], [0, 1], [0, 0.4], [1, 2]]
    results = CountResults(*map(np.array, (true, estimated, [1, 1, 0, 2], [0, 0, 1, 1])))
    assert results.measure_mse().value == pytest.approx(4.36 / 8 / 100)
    assert (results.measure_total_mae().value, results.measure_exact_totals().value) == (0.5, 0.5)
    assert results.measure_correct_sex().value == 0.5
    assert results.average_by_group().total.tolist() == [1, 2]


def test_changes_are_counted_per_minute():
    assert compute_changes_per_minute([1] * 20 + [2] + [1] * 40) == 2


def test_the_command_writes_every_section(generated_corpus, generated_split, tmp_path):
    corpus = shutil.copytree(generated_corpus, tmp_path / "corpus")
    sounds.write(corpus / "talk.wav", np.zeros(7 * SAMPLE_RATE))
    (corpus / "talk.rttm").write_text(RTTM)
    (corpus / "conversation.csv").write_text("path,split\ntalk.wav,val\nabsent.wav,test\n")
    assert main([str(corpus), str(tmp_path), "--rounds", "1"]) == 0
    assert len(list(tmp_path.glob("counting-*.md"))) == len(SECTIONS)
    assert (tmp_path / "counting.png").stat().st_size
    rows = json.loads((tmp_path / "counting-conversation.json").read_text())["tables"][0]["rows"]
    # The recording is silent, so only the window in which nobody talks is counted correctly.
    results = [(row["Windows"], row["Count"], row["Exact total"]["value"]) for row in rows[1:4]]
    assert results == [("Nobody", 1, 1), ("One talker", 1, 0), ("Overlaps", 1, 0)]
