"""Hours of sound at full speed: memory stays flat, and an idle sensor writes nothing."""

import time
from pathlib import Path

from tqdm import trange

from earshot_benchmarks.harness.broker import Broker, wait_until
from earshot_benchmarks.harness.sensor_process import SensorProcess, encode_pcm
from earshot_benchmarks.soak.sounds import ROOM_S, generate_room_scene, generate_scream_scene

MAX_GROWTH_MB = 2.0
_ROOMS_PER_HOUR = 3600 // ROOM_S
_ROOMS_PER_SCREAM = 10
# Buffers and the allocator reach their working size within this much audio.
_WARM_UP_MINUTES = 10


def check_memory_growth(directory: Path, hours: float) -> tuple[bool, str]:
    """Resident size is read after every minute of sound, from `_WARM_UP_MINUTES` on."""
    room_pcm, scream = encode_pcm(generate_room_scene()), encode_pcm(generate_scream_scene())
    sizes_mb, scream_count = [], 0
    with (
        Broker() as broker,
        broker.subscribe("earshot/+/scream") as hub,
        SensorProcess(directory, "--mqtt", broker.url) as sensor,
    ):
        for minute in trange(round(hours * _ROOMS_PER_HOUR), unit="min", leave=False, disable=None):
            if minute % _ROOMS_PER_SCREAM == 0:
                sensor.write_audio(scream)
                scream_count += 1
            sensor.write_audio(room_pcm)
            hub.wait_for_message("earshot/+/scream")
            sizes_mb.append(sensor.read_proc_value("status", "VmRSS") * 1024 / 1e6)
        status = sensor.close_input()
        alert_count = len({message.json["id"] for message in hub.messages})
    sizes_mb = sizes_mb[_WARM_UP_MINUTES:]
    spread = max(sizes_mb) - min(sizes_mb)
    return spread <= MAX_GROWTH_MB and status == 0 and alert_count >= scream_count, (
        f"{hours:g} h of sound, {scream_count} screams, {alert_count} alerts: resident memory from "
        f"{min(sizes_mb):.1f} to {max(sizes_mb):.1f} MB, a spread of {spread:.2f} MB"
    )


def check_idle_writes(directory: Path, hours: float) -> tuple[bool, str]:
    """Log output counts as a write. A final scream verifies that a write is detected."""
    room_pcm = encode_pcm(generate_room_scene())
    config = "evidence.enabled = true"
    with (
        Broker() as broker,
        SensorProcess(directory, "--mqtt", broker.url, config=config) as sensor,
    ):
        sensor.wait_for_log("connected")
        sensor.write_audio(room_pcm)
        before = _snapshot_disk(sensor)
        for _ in range(round(hours * _ROOMS_PER_HOUR)):
            sensor.write_audio(room_pcm)
            time.sleep(1.1)  # so that a full run outlasts the heartbeat and every periodic check
        idle = _snapshot_disk(sensor)
        sensor.write_audio(generate_scream_scene())
        wait_until(lambda: "SCREAM" in sensor.output, "an alert")
        alerted = _snapshot_disk(sensor)
    changed = len(set(idle[1].items()) ^ set(before[1].items()))
    return idle == before and alerted[1] != idle[1], (
        f"{hours:g} h of noise and talk: {idle[0] - before[0]} bytes written, {changed} files or "
        f"logs changed; one scream then wrote {alerted[0] - idle[0]} bytes"
    )


def _snapshot_disk(sensor: SensorProcess) -> tuple[int, dict[Path, tuple[int, int]]]:
    files = {path: path.stat() for path in sensor.state_dir.parent.rglob("*")}
    signatures = {path: (stat.st_size, stat.st_mtime_ns) for path, stat in files.items()}
    return sensor.read_proc_value("io", "write_bytes"), signatures
