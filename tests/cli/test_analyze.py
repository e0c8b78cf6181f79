import csv
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import termios
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile
from fixtures import sounds
from fixtures.bundles import write_bundle_with_extra_sound
from fixtures.released import RELEASED_BUNDLE, TAUGHT_AUDIO, copy_released_state
from matplotlib.image import imread

import earshot
from earshot.cli.main import main

COMMAND = [sys.executable, "-m", "earshot", "analyze"]
BUNDLE_ID = earshot.Bundle().manifest.id


@pytest.fixture(autouse=True)
def _input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sounds.write("scream.wav", sounds.scene(5, screams_at=[2]))
    sounds.write("quiet.flac", sounds.noise(3))


def run_analyze(*arguments, **options):
    """Return the exit code, and the lines of standard output and standard error."""
    process = subprocess.run([*COMMAND, *arguments], capture_output=True, **options)
    stdout, stderr = (text.decode("latin-1") for text in (process.stdout, process.stderr))
    return process.returncode, stdout.splitlines(), stderr.splitlines()


def get_records(*arguments, **options):
    exit_code, stdout, stderr = run_analyze(*arguments, "--json", **options)
    assert (exit_code, stderr) == (0, [])
    return list(map(json.loads, stdout))


def read_table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_json_is_the_python_events_with_the_file_and_the_settings():
    expected = []
    for event in earshot.analyze("scream.wav"):
        settings = {} if event.type == "speakers" else {"sensitivity": 50, "calibration": None}
        expected.append({"file": "scream.wav", "bundle": BUNDLE_ID} | settings | event.as_dict())
    assert get_records("scream.wav") == expected
    windows = [(each["start"], each["end"]) for each in expected if each["type"] == "speakers"]
    assert windows == [(0, 2), (1, 3), (2, 4), (3, 5)]


def test_a_dash_is_standard_input():
    (record,) = get_records("-", "--only=scream", input=Path("scream.wav").read_bytes())
    assert record["type"] == "scream"


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["screams"], {"scream"}),
        (["Speakers"], {"speakers"}),
        (["Door-bell", "speakers"], {"door_bell", "speakers"}),
    ],
)
def test_only_takes_sound_names_and_may_be_repeated(names, expected):
    models = write_bundle_with_extra_sound(Path("bundle"), "door_bell")
    records = get_records("scream.wav", "--models", models, *(f"--only={name}" for name in names))
    assert {record["type"] for record in records} == expected


def test_one_more_sound_in_the_manifest_is_in_every_output():
    arguments = ["scream.wav", "--models", write_bundle_with_extra_sound(Path("bundle"))]
    _, stdout, _ = run_analyze(*arguments, "--csv=a.csv", "--labels=a.txt", "--clips=clips")
    assert any("DOORBELL, confidence" in line for line in stdout)
    assert ", 1 doorbell" in stdout[-1]
    assert "DOORBELL" in Path("a.txt").read_text()
    (row,) = (row for row in read_table("a.csv") if row["type"] == "doorbell")
    expected_duration_s = float(row["end"]) - float(row["start"]) + 2
    assert soundfile.info(row["clip"]).duration == pytest.approx(expected_duration_s)
    assert [record["type"] for record in get_records(*arguments)].count("doorbell") == 1
    assert get_records(*arguments, "--summary")[0]["doorbell_count"] == 1


def test_bad_files_get_a_line_each_and_the_rest_are_analyzed():
    Path("notes.mp3").write_text("not sound")
    paths = ["absent.wav", "notes.mp3", "scream.wav", "quiet.flac"]
    exit_code, stdout, stderr = run_analyze(*paths, "--only=scream")
    assert exit_code == 1
    assert [line.split()[1] for line in stderr] == ["absent.wav", "notes.mp3"]
    assert stdout[0] == f"bundle {BUNDLE_ID}, sensitivity 50, calibration none"
    assert "SCREAM" in stdout[1]
    assert stdout[2:] == [
        "scream.wav: 0:05.0 long, 1 scream",
        "quiet.flac: 0:03.0 long, 0 screams",
        "4 files, 1 scream, 2 failed",
    ]


@pytest.mark.parametrize("job_count", [1, 3])
def test_each_file_gives_the_events_that_it_gives_alone(job_count):
    sounds.write("cut.wav", sounds.scene(3, screams_at=[2]))  # ends during its scream
    paths = ["cut.wav", "scream.wav", "cut.wav", "quiet.flac"]
    expected = [(path, event.as_dict()) for path in paths for event in earshot.analyze(path)]
    assert [event["type"] for _, event in expected].count("scream") == 3
    records = get_records(*paths, f"--jobs={job_count}")
    for record, (path, event) in zip(records, expected, strict=True):
        assert record.items() >= (event | {"file": path}).items()


def test_a_truncated_file_is_reported_as_far_as_it_goes_and_fails():
    os.truncate("scream.wav", 44 + 2 * 16_000 * 4)
    exit_code, stdout, (error_line,) = run_analyze("scream.wav", "--labels", "a.txt")
    assert exit_code == 1
    assert error_line.startswith("earshot: scream.wav ")
    assert "4.0" in error_line
    assert any("SCREAM" in line for line in stdout)
    assert "SCREAM" in Path("a.txt").read_text()


def test_the_summary_of_a_directory_has_one_row_for_each_file():
    Path("night/hall").mkdir(parents=True)
    shutil.copy("scream.wav", "night/hall/=cut.wav")
    os.truncate("night/hall/=cut.wav", 44 + 2 * 16_000 * 4)
    Path("night/bad.mp3").write_text("not sound")
    Path("night/notes.txt").touch()
    talk = sounds.scene(5, others=[(0, sounds.speech())])
    sounds.write("night/talk.wav", np.concatenate([talk, np.zeros(3 * 16_000)]))
    exit_code, stdout, stderr = run_analyze("night", "--summary")
    assert exit_code == 1
    assert "skipped 1 file" in stderr[0]
    rows = list(csv.DictReader(stdout))
    assert [
        (row["file"], row["status"], row["duration_s"], row["scream_count"]) for row in rows
    ] == [
        ("night/bad.mp3", "failed", "", ""),
        ("night/hall/=cut.wav", "partial", "4.0", "1"),
        ("night/talk.wav", "ok", "8.0", "0"),
    ]
    assert [bool(row["error"]) for row in rows] == [True, True, False]
    assert float(rows[1]["silence_s"]) == 0
    assert float(rows[2]["silence_s"]) == pytest.approx(3, abs=0.15)
    windows = list(earshot.analyze("night/talk.wav", only="speakers"))
    assert int(rows[2]["men_s"]) == sum(round(window.men) > 0 for window in windows) > 0
    assert {(row["bundle"], row["sensitivity"]) for row in rows} == {(BUNDLE_ID, "50.0")}


def test_a_directory_without_recordings_is_an_error():
    Path("empty").mkdir()
    assert run_analyze("empty") == (1, [], ["earshot: empty holds no audio or video file"])


def test_start_time_adds_wall_clock_times():
    Path("scream.wav").rename(path := "hall_20270108_235959.wav")
    first, *_ = get_records(path, "--start-time=%Y%m%d_%H%M%S", "--only=speakers")
    assert (first["start_time"], first["end_time"]) == (
        "2027-01-08T23:59:59.000",
        "2027-01-09T00:00:01.000",
    )
    _, stdout, _ = run_analyze(path, "--start-time=2027-03-01T10:00Z", "--only=scream")
    assert "(2027-03-01T10:00:0" in stdout[1]


def test_tables_and_plots_for_several_files():
    outputs = ["--csv", "all.csv", "--labels", "l.txt", "--plot", "p.png"]
    assert run_analyze("scream.wav", "quiet.flac", *outputs)[::2] == (0, [])
    rows = read_table("all.csv")
    assert [row["file"] for row in rows if row["type"] == "scream"] == ["scream.wav"]
    assert [row["type"] for row in rows].count("speakers") == 6
    assert "SCREAM" in Path("l-1-scream.txt").read_text()
    assert "SCREAM" not in Path("l-2-quiet.txt").read_text()
    assert imread("p-1-scream.png").shape[1] > 1000
    assert not list(Path().glob(".*"))


def test_a_very_short_file_with_an_odd_name_can_be_plotted():
    sounds.write(name := "$\\x$ 悲鳴.wav", sounds.noise(0.01))
    assert main(["analyze", name, "--plot", "a.png"]) == 0
    assert imread("a.png").shape[1] > 1000


def test_recordings_with_one_name_keep_their_own_clips():
    for directory in ("hall", "porch"):
        Path("night", directory).mkdir(parents=True)
        shutil.copy("scream.wav", f"night/{directory}")
    arguments = ["night", "--clips=night/clips", "--only=scream"]
    clips = [record["clip"] for record in get_records(*arguments)]
    assert len(clips) == 2
    assert sorted(map(str, Path("night/clips").iterdir())) == clips
    assert run_analyze(*arguments)[0] == 2
    assert [record["clip"] for record in get_records(*arguments, "--force")] == clips


@pytest.mark.parametrize("flag", ["--plot", "--csv", "--labels", "--clips"])
def test_a_forgotten_output_name_destroys_no_recording(flag):
    before = Path("scream.wav").read_bytes()
    exit_code, _, stderr = run_analyze(flag, "scream.wav", "quiet.flac", "--force")
    assert exit_code
    assert "scream.wav" in stderr[-1]
    assert Path("scream.wav").read_bytes() == before


@pytest.mark.parametrize("flag", ["--labels", "--csv"])
def test_a_label_file_is_replaced_only_with_force(flag):
    Path("a.txt").write_text(labels := "1.0\t2.0\tmine\n")
    expected_error = "earshot: a.txt exists; add --force to replace it"
    assert run_analyze("scream.wav", flag, "a.txt") == (2, [], [expected_error])
    assert Path("a.txt").read_text() == labels
    assert run_analyze("scream.wav", flag, "a.txt", "--force")[0] == 0
    assert "scream" in Path("a.txt").read_text().lower()


def test_an_event_table_is_replaced_unless_no_recording_can_be_read():
    for path in ("quiet.flac", "scream.wav"):
        assert run_analyze(path, "--csv=all.csv")[0] == 0
    assert run_analyze("screem.wav", "--csv=all.csv")[0] == 1
    assert {row["file"] for row in read_table("all.csv")} == {"scream.wav"}


def test_a_damaged_calibration_is_named_once_and_costs_no_alert():
    Path("calibration.bin").write_text("not a calibration")
    exit_code, stdout, (error_line,) = run_analyze("scream.wav", "scream.wav", "--state-dir=.")
    assert exit_code == 0
    assert stdout[-1].startswith("2 files, 2 screams")
    assert "calibration" in error_line
    with pytest.warns(UserWarning, match="calibration"):
        assert "scream" in [event.type for event in earshot.analyze("scream.wav", state_dir=".")]


def test_only_a_named_calibration_applies_and_the_output_names_it(monkeypatch):
    state_directory = copy_released_state(Path())
    monkeypatch.setenv("STATE_DIRECTORY", str(state_directory))
    arguments = [TAUGHT_AUDIO, "--models", RELEASED_BUNDLE, "--summary"]
    (default,) = get_records(*arguments)
    (calibrated,) = get_records(*arguments, "--state-dir", state_directory)
    assert (default["scream_count"], default["calibration"]) == (1, None)
    assert calibrated["scream_count"] == 0
    assert calibrated["calibration"].startswith("state (")
    analyze = partial(earshot.analyze, TAUGHT_AUDIO, models=RELEASED_BUNDLE, only="scream")
    assert (len(list(analyze())), len(list(analyze(state_dir=state_directory)))) == (1, 0)


def test_the_config_of_the_machine_is_not_read():
    Path(os.environ["XDG_CONFIG_HOME"], "earshot/earshot.toml").write_text(
        "[detection]\nsensitivity = 0"
    )
    assert get_records("scream.wav", "--summary")[0]["sensitivity"] == 50


def test_a_named_config_sets_each_sound_and_flags_override_it():
    write_bundle_with_extra_sound(Path("bundle"))
    Path("a.toml").write_text(
        '[detection]\nmodels = "bundle"\n'
        "[sounds.scream]\nenabled = false\n[sounds.doorbell]\nsensitivity = 90"
    )

    def get_sensitivities(*flags):
        records = get_records("scream.wav", "--config=a.toml", *flags)
        return {r["type"]: r["sensitivity"] for r in records if r["type"] in ("scream", "doorbell")}

    assert get_sensitivities() == {"doorbell": 90}
    assert get_sensitivities("--only=scream") == {"scream": 50}
    flags = ["--only=scream", "--only=doorbell", "--sensitivity=scream=60", "--sensitivity=70"]
    assert get_sensitivities(*flags) == {"scream": 60, "doorbell": 70}


def test_each_sound_is_decided_at_its_own_sensitivity():
    models = write_bundle_with_extra_sound(Path("bundle"))
    sounds.write("a.wav", sounds.scene(6, [1]))
    flags = ["--sensitivity=0", "--sensitivity=doorbell=100"]
    records = get_records("a.wav", "--models", models, *flags)
    first_alerts = {record["type"]: record.get("decided_at") for record in reversed(records)}
    assert first_alerts["doorbell"] < first_alerts.get("scream", 6)


@pytest.mark.parametrize(
    ("flag", "value"),
    [("sensitivity", "101"), ("sensitivity", "nan"), ("channel", "2"), ("only", "screem")],
)
def test_wrong_usage_is_one_line_and_exit_2(flag, value):
    exit_code, stdout, (error_line,) = run_analyze("scream.wav", f"--{flag}={value}")
    assert (exit_code, stdout) == (2, [])
    assert flag in error_line


@pytest.mark.parametrize(("flags", "exit_code"), [([], 1), (["--csv=a.csv"], 0)])
def test_a_reader_that_exits_loses_no_table_and_causes_no_message(flags, exit_code):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [*COMMAND, "scream.wav", "quiet.flac", *flags]
    process = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (process.returncode, process.stderr) == (exit_code, b"")
    if flags:
        assert {row["file"] for row in read_table("a.csv")} == {"scream.wav", "quiet.flac"}


@pytest.mark.parametrize(
    ("redirection", "exit_code", "error_count"),
    [(">&-", 0, 0), ("2>&-", 0, 0), (">/dev/full", 1, 1)],
)
def test_an_unusable_stream_loses_no_table(redirection, exit_code, error_count):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "scream.wav", "--csv=a.csv"]
    process = subprocess.run(command, capture_output=True)
    assert (process.returncode, len(process.stderr.splitlines())) == (exit_code, error_count)
    assert [row["type"] for row in read_table("a.csv")].count("scream") == 1


def test_a_latin_1_terminal_gets_an_escaped_name():
    Path("scream.wav").rename(name := "é悲.wav")
    exit_code, stdout, stderr = run_analyze(name, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert (exit_code, stderr) == (0, [])
    assert stdout[-1].startswith("é\\u60b2.wav: 0:05.0 long")


@pytest.mark.parametrize("other_paths", [[], ["quiet.flac"]], ids=["one file", "workers"])
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_a_stalled_pipe_exits_and_leaves_no_temporary_file(
    signal_number, other_paths
):
    content = sounds.write(Path("long.wav"), sounds.scene(60, screams_at=[2])).read_bytes()
    with subprocess.Popen(
        [*COMMAND, "-", *other_paths, "--csv=a.csv", "--labels=a.txt"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        # A shell starts a background job, such as this test run, with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        process.stdin.write(content[: len(content) // 2])
        process.stdin.flush()
        wait_until(lambda: len(list(Path().glob(".*"))) >= 2)
        time.sleep(0.5)  # normally enough to consume the pipe and block on it
        process.send_signal(signal_number)
        assert process.wait(60) == 128 + signal_number
        assert process.stderr.read() == b""
    assert not list(Path().glob(".*"))
    assert not Path("a.csv").exists()


def test_a_terminal_gets_a_progress_bar_that_stays_out_of_the_json():
    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    stdout = subprocess.check_output([*COMMAND, ".", "--json", "--only=speakers"], stderr=terminal)
    assert b"%|" in os.read(controller, 4096)
    assert len(list(map(json.loads, stdout.splitlines()))) == 6
    os.close(controller)
    os.close(terminal)
