"""Each of the soak's three limits can fail it."""

import json
import time

import pytest

from earshot.timestamps import format_iso_time
from earshot_benchmarks.harness.broker import Broker, wait_until
from earshot_benchmarks.soak.faults import meets_limits
from earshot_benchmarks.soak.subscriber import AlertSubscriber, Audit, LiveCopy, audit_delivery

IDS = [f"a{index}" for index in range(1000)]
COPIES = [LiveCopy(alert_id, "scream", 0.1) for alert_id in IDS]


@pytest.mark.parametrize(
    ("copies", "recent_ids", "expected", "passes"),
    [
        (COPIES, [], Audit(0, 0, 0), True),
        (COPIES[1:], [], Audit(1, 0, 0), False),
        (COPIES[1:], IDS[:1], Audit(0, 0, 0), True),
        ([LiveCopy("a0", "scream", 70), *COPIES[1:]], IDS, Audit(0, 1, 0), False),
        ([LiveCopy("a0", "scream_late", 70), *COPIES[1:]], [], Audit(0, 0, 0), True),
        (COPIES + COPIES[:99], [], Audit(0, 0, 99), True),
        (COPIES + COPIES[:1] * 100, [], Audit(0, 0, 100), False),
    ],
)
def test_one_subscriber_decides_the_result(copies, recent_ids, expected, passes):
    audit = audit_delivery(IDS, copies, recent_ids)
    assert audit == expected
    assert meets_limits([Audit(0, 0, 0), audit], len(IDS)) == passes


def test_a_persistent_subscriber_audits_what_the_broker_queued():
    with (
        Broker() as broker,
        broker.subscribe("unused") as publisher,
        AlertSubscriber(broker.port, "persistent") as subscriber,
    ):
        subscriber.stop()
        stale = {"id": "stale", "event_type": "scream", "time": format_iso_time(time.time() - 70)}
        for _ in range(2):
            publisher.publish("earshot/hall/scream", json.dumps(stale))
        publisher.publish("earshot/hall/recent", json.dumps({"alerts": [{"id": "listed"}]}))
        subscriber.start()
        wait_until(lambda: not subscriber.audit(["listed"]).lost_count)
        assert subscriber.audit(["stale", "listed", "lost"]) == Audit(1, 2, 1)
