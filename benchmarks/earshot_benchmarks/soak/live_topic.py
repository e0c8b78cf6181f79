"""A broker's only subscriber reads `scream` but not `recent`, and is away during some alerts."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import get_args

from earshot.errors import EarshotError
from earshot_benchmarks.harness.broker import Broker
from earshot_benchmarks.harness.sensor_process import SensorProcess
from earshot_benchmarks.soak.faults import LONG_OUTAGE_S, format_audits, wait_for_audits
from earshot_benchmarks.soak.sounds import raise_alert
from earshot_benchmarks.soak.subscriber import AlertSubscriber, Audit, Role


def check_live_topic_alone(directory: Path, alert_count: float) -> tuple[bool, str]:
    """Each role has its own broker and sensor. An alert may be repeated once."""
    with ThreadPoolExecutor() as executor:
        futures = {
            role: executor.submit(_audit_absence, directory / role, role, int(alert_count))
            for role in get_args(Role)
        }
    audits = {role: future.result() for role, future in futures.items()}
    passed = all(
        not audit.lost_count and not audit.stale_count and audit.repeat_count <= 2 * alert_count
        for audit in audits.values()
    )
    return passed, (
        f"{alert_count:g} alerts before an absence and as many during it. {format_audits(audits)}"
    )


def _audit_absence(directory: Path, role: Role, alert_count: int) -> Audit:
    """The plain subscriber returns 6 s after a broker restart; the others, after a long outage."""
    with (
        Broker() as broker,
        AlertSubscriber(broker.port, role, ["scream"]) as subscriber,
        SensorProcess(directory, "--json", "--mqtt", broker.url) as sensor,
    ):
        sensor.wait_for_log("connected")
        raised_ids = [raise_alert(sensor) for _ in range(alert_count)]
        time.sleep(1)
        subscriber.stop()
        if role == "plain":
            broker.stop()
        raised_ids += [raise_alert(sensor) for _ in range(alert_count)]
        if not all(raised_ids):
            raise EarshotError(f"the sensor exited: {sensor.log}")
        if role == "plain":
            broker.start()
        time.sleep(6 if role == "plain" else LONG_OUTAGE_S)
        subscriber.start()
        return wait_for_audits({role: subscriber}, set(filter(None, raised_ids)))[role]
