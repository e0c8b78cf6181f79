"""Screams keep coming while the broker, the subscribers and the sensor fail at random."""

import json
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import get_args

from tqdm import tqdm

from earshot_benchmarks.harness.broker import Broker, wait_until
from earshot_benchmarks.harness.sensor_process import SensorProcess
from earshot_benchmarks.soak.sounds import raise_alert
from earshot_benchmarks.soak.subscriber import LATE_AFTER_S, AlertSubscriber, Audit, Role

SEED = 5
SCREAM_GAP_S = 0.2
MEAN_FAULT_GAP_S = 2.0
MAX_REPEAT_RATIO = 0.1
# `recent` holds 50 alerts, so playback pauses when one fault has spanned this many.
MAX_ALERTS_PER_FAULT = 20
LONG_OUTAGE_S = LATE_AFTER_S + 10


class _Deployment:
    """A broker with persistence, a subscriber in each role, and a sensor."""

    def __init__(self, stack: ExitStack, directory: Path) -> None:
        self._stack, self._directory = stack, directory
        self._random = random.Random(SEED)
        self.fault_counts: Counter[str] = Counter()
        self.raised_ids: set[str] = set()
        self.max_alert_count = float("inf")
        settings = f"persistence true\npersistence_location {directory}/"
        self._broker = stack.enter_context(Broker(settings))
        self.subscribers = {
            role: stack.enter_context(AlertSubscriber(self._broker.port, role))
            for role in get_args(Role)
        }
        self._start_sensor()
        self.sensor.wait_for_log("connected")

    def ensure_sensor(self) -> SensorProcess:
        if self.sensor.process.poll() is not None:
            self._start_sensor()
        return self.sensor

    def inject_faults(self, done: threading.Event) -> None:
        """Inject the two long outages, then shuffled rounds of every short fault until `done`."""
        short_faults: dict[str, Callable[[], object]] = {
            "broker restarts": lambda: self._restart_broker(signal.SIGTERM),
            "broker kills": lambda: self._restart_broker(signal.SIGKILL),
            "hub restarts": lambda: self._restart_subscriber("hub"),
            "birth messages": self.subscribers["hub"].publish_birth,
            "late plain subscribers": self._delay_plain_subscriber,
            "persistent absences": lambda: self._restart_subscriber("persistent"),
            "sensor restarts": lambda: self.sensor.stop(signal.SIGTERM),
            "sensor kills": lambda: self.sensor.stop(signal.SIGKILL),
        }
        pending: list[tuple[str, Callable[[], object]]] = [
            ("long absences", lambda: self._restart_subscriber("persistent", LONG_OUTAGE_S)),
            ("long broker outages", lambda: self._restart_broker(signal.SIGTERM, LONG_OUTAGE_S)),
        ]
        while not done.wait(self._random.expovariate(1 / MEAN_FAULT_GAP_S)):
            pending = pending or self._random.sample(list(short_faults.items()), len(short_faults))
            name, inject_fault = pending.pop()
            self.fault_counts[name] += 1
            self.max_alert_count = len(self.raised_ids) + MAX_ALERTS_PER_FAULT
            try:
                inject_fault()
            finally:
                self.max_alert_count = float("inf")

    def _start_sensor(self) -> None:
        sensor = SensorProcess(self._directory / "sensor", "--json", "--mqtt", self._broker.url)
        self.sensor = self._stack.enter_context(sensor)

    def _restart_broker(self, signal_number: signal.Signals, outage_s: float = 0) -> None:
        self._broker.stop(signal_number)
        self._wait_out(outage_s)
        self._broker.start()

    def _restart_subscriber(self, role: Role, outage_s: float = 0) -> None:
        self.subscribers[role].stop()
        self._wait_out(outage_s)
        self.subscribers[role].start()

    def _delay_plain_subscriber(self) -> None:
        self.subscribers["plain"].stop()
        self._restart_broker(signal.SIGTERM)
        time.sleep(6)
        self.subscribers["plain"].start()

    def _wait_out(self, outage_s: float) -> None:
        """Sleep for `outage_s` plus up to 3 s, and sometimes kill the sensor meanwhile."""
        time.sleep(self._random.uniform(0, 1.5))
        if self._random.random() < 0.3:
            self.fault_counts["sensor kills"] += 1
            self.sensor.stop(signal.SIGKILL)
        time.sleep(outage_s + self._random.uniform(0, 1.5))


def check_delivery_under_faults(directory: Path, alert_count: float) -> tuple[bool, str]:
    with ExitStack() as stack:
        deployment, done = _Deployment(stack, directory), threading.Event()
        injector = stack.enter_context(ThreadPoolExecutor(1)).submit(deployment.inject_faults, done)
        try:
            interrupted_count = _raise_alerts(deployment, int(alert_count))
        finally:
            done.set()
            injector.result()
        printed_ids = deployment.raised_ids
        stored_ids = _read_history_ids(deployment.ensure_sensor())
        audits = wait_for_audits(deployment.subscribers, printed_ids | stored_ids)
    unstored_count = len(printed_ids - stored_ids)
    faults = ", ".join(f"{count} {name}" for name, count in sorted(deployment.fault_counts.items()))
    return meets_limits(audits.values(), len(printed_ids)) and not unstored_count, (
        f"{len(printed_ids)} alerts across {faults}. {format_audits(audits)}. "
        f"{unstored_count} missing from the history; {interrupted_count} more screams were played "
        "to a sensor that was stopped before it printed them"
    )


def wait_for_audits(
    subscribers: Mapping[str, AlertSubscriber], raised_ids: Collection[str]
) -> dict[str, Audit]:
    """Wait until nothing is missing or a timeout, then a little more for repeats."""
    with suppress(TimeoutError):
        wait_until(
            lambda: not any(each.audit(raised_ids).lost_count for each in subscribers.values())
        )
    time.sleep(5)
    return {name: subscriber.audit(raised_ids) for name, subscriber in subscribers.items()}


def meets_limits(audits: Collection[Audit], alert_count: int) -> bool:
    return all(
        not audit.lost_count
        and not audit.stale_count
        and audit.repeat_count < MAX_REPEAT_RATIO * alert_count
        for audit in audits
    )


def format_audits(audits: Mapping[str, Audit]) -> str:
    return "; ".join(
        f"{name}: {audit.lost_count} lost, {audit.stale_count} stale, {audit.repeat_count} repeats"
        for name, audit in audits.items()
    )


def _raise_alerts(deployment: _Deployment, alert_count: int) -> int:
    """Return how many screams raised no alert because the sensor was stopped."""
    interrupted_count = 0
    with tqdm(total=alert_count, unit="alert", leave=False, disable=None) as progress:
        while len(deployment.raised_ids) < alert_count:
            sensor = deployment.ensure_sensor()
            time.sleep(SCREAM_GAP_S)
            if len(deployment.raised_ids) >= deployment.max_alert_count:
                continue
            if alert_id := raise_alert(sensor):
                deployment.raised_ids.add(alert_id)
                progress.update()
            else:
                interrupted_count += 1
    return interrupted_count


def _read_history_ids(sensor: SensorProcess) -> set[str]:
    time.sleep(2)  # another thread stores each alert
    command = [sys.executable, "-m", "earshot", "events", "--json", "--type", "scream"]
    output = subprocess.check_output([*command, "--state-dir", str(sensor.state_dir)], text=True)
    return {json.loads(line)["id"] for line in output.splitlines()}
