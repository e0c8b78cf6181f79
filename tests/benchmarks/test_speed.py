import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from fixtures import sounds

from earshot.errors import EarshotError
from earshot.models.bundle import Bundle
from earshot.pipeline import Pipeline
from earshot_benchmarks.harness.broker import Message
from earshot_benchmarks.speed import __main__ as speed
from earshot_benchmarks.speed import context as context_module
from earshot_benchmarks.speed import cpu, live_sensor, paced, streams, workloads
from earshot_benchmarks.speed.meter import measure_command

BUSY_LOOP = "import time\nwhile time.process_time() < 0.5: pass"


@pytest.fixture
def context(generated_split, tmp_path, monkeypatch):
    """YAMNet is not in the repository, so an FFT takes its place."""
    monkeypatch.setattr(context_module, "EVERYDAY_DURATION_S", 20)
    monkeypatch.setattr(live_sensor, "load_yamnet", lambda path: np.fft.rfft)
    # A loaded test machine may drop audio, which only invalidates the figures.
    monkeypatch.setattr(live_sensor, "require_healthy", lambda hub, since_time: None)
    return context_module.Context(Bundle(), generated_split, None, tmp_path)


def test_command_memory_excludes_the_caller():
    allocation = np.ones(200 << 20, np.uint8)
    idle, busy = (measure_command(["-Sc", f"b'x' * ({mib} << 20)"]).peak_mib for mib in (0, 100))
    assert idle < 40 and 100 < busy < allocation.nbytes / 2**20


def test_command_cpu_includes_children_that_it_does_not_wait_for():
    program = f"import subprocess, sys; subprocess.Popen([sys.executable, '-Sc', {BUSY_LOOP!r}])"
    assert measure_command(["-Sc", program]).cpu_s >= 0.5


def test_failed_command_raises():
    with pytest.raises(ChildProcessError, match="broken"):
        measure_command(["-c", "raise SystemExit('broken')"])


def test_cpu_of_a_running_process_tree():
    command = [sys.executable, "-Sc", f"{BUSY_LOOP}\nprint(flush=True)\ninput()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert child.pid in live_sensor.list_process_tree(os.getpid())
        assert 0.5 <= live_sensor.read_cpu_s(child.pid) < 0.6
        child.communicate(b"\n")


def test_worst_second_is_a_maximum_that_ignores_one_disturbed_round():
    def measure_round(step_costs):
        steps = []
        return workloads.measure_pipeline(
            Pipeline(on_step=steps.append), sounds.noise(8), lambda: step_costs[: len(steps)].sum()
        )

    step_costs, disturbed = np.ones(80), np.ones(80)
    step_costs[45:55] = disturbed[45:55] = 3
    disturbed[70] = 100
    rounds = [measure_round(costs) for costs in (step_costs, disturbed, step_costs)]
    assert rounds[0].min() == 10
    assert cpu.find_worst_second(rounds) == 30


def test_yamnet_cost_is_per_second_of_audio(monkeypatch):
    windows = []
    monkeypatch.setattr(workloads, "load_yamnet", lambda path: windows.append)
    cost = workloads.measure_yamnet(None, sounds.noise(10), lambda: len(windows))
    assert cost == pytest.approx(1 / 0.975)


def test_cpu_rows_are_ratios_to_yamnet(context, monkeypatch):
    monkeypatch.setattr(cpu, "measure_yamnet", lambda *_: 0.002)
    monkeypatch.setattr(cpu, "_WORST_SECOND_AUDIO_S", 8)
    rows = cpu.measure_cpu(context, 1).rows
    assert [ratio.value for *_, ratio in rows] == pytest.approx([ms.value / 2 for _, ms, _ in rows])
    assert 0 < rows[-2][1].value < rows[-1][1].value


def test_paced_figures_include_the_capture_process(context):
    _, pipe, microphone, capture = paced.measure_listen(context, 2).rows
    assert pipe[1].value > 0 and microphone[1].value > capture[1].value > 0
    assert microphone[-1].value > pipe[-1].value + 5 and capture[-1].value > 5


def test_streams_are_measured_in_one_process(context):
    ((stream_count, cpu_ms, _, peak_mib),) = streams.measure_streams(context, 2, [2]).rows
    assert stream_count == 2 and cpu_ms.value > 0 and peak_mib.value > 20


@pytest.mark.parametrize("key", ["microphone_problem", "fault", "dropped_s"])
def test_an_unhealthy_source_invalidates_the_measurement(key):
    state = {"microphone_problem": None, "fault": None, "dropped_s": 0} | {key: 1}
    message = Message("earshot/a/state", json.dumps(state).encode(), False, 0, 5.0)
    hub = SimpleNamespace(get_messages=lambda topic: [message])
    live_sensor.require_healthy(hub, since_time=6.0)
    with pytest.raises(EarshotError, match="invalid"):
        live_sensor.require_healthy(hub, since_time=4.0)


def test_footprint_is_published_with_the_sum_of_both_processes(generated_corpus, tmp_path):
    assert speed.main([str(generated_corpus), str(tmp_path), "--only=footprint", "--rounds=1"]) == 0
    report = json.loads((tmp_path / "speed-footprint.json").read_text())
    assert report["bundle"] == Bundle().manifest.id and report["hardware"]
    _, sensor, capture, total = (row["Result"]["value"] for row in report["tables"][0]["rows"])
    assert capture > 5 and total == pytest.approx(sensor + capture)


@pytest.mark.parametrize(("flags", "text"), [([], "--peer"), ([f"--peer={__file__}"], "YAMNet")])
def test_missing_or_wrong_yamnet_is_refused_at_once(tmp_path, capsys, flags, text):
    assert speed.main([str(tmp_path), str(tmp_path / "out"), *flags]) == 2
    assert text in capsys.readouterr().err
