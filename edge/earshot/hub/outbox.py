"""Decides which alerts to publish, and which to repeat. It has no socket or disk.

The broker's acknowledgement does not prove that the hub received an alert. A subscriber to `recent`
recovers what it missed from there. Any other depends on repeats, and so gets more of them.
Parameters named `now` are monotonic seconds.
"""

import math
from bisect import bisect
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from earshot.alerts import Alert, Delivery
from earshot.hub.connection import Ack
from earshot.hub.payloads import get_alert_topic, is_late
from earshot.hub.recent import MAX_AGE_S

# A hub that loses power is announced offline only after 1.5 times its keep-alive of 60 s.
WILL_DELAY_S = 100.0
# After its birth message and the discovery payload, the hub needs this long to subscribe.
REPLAY_DELAY_S = 1.0
# The retry interval of an alert that nobody received: while it is live, and once it is late.
LIVE_RETRY_S, LATE_RETRY_S = 1.0, 3.0


@dataclass(eq=False, slots=True)
class _Entry:
    alert: Alert
    delivery: Delivery
    sequence_number: int
    may_be_repeat: bool
    is_queued: bool = False  # or in flight
    acknowledged_at: float = -math.inf
    has_expiring_copy: bool = False
    is_replay_candidate: bool = False  # it was published shortly before the hub went offline
    is_final: bool = False  # it was repeated to a hub that was online


@dataclass(slots=True)
class _TopicQueue:
    entries: deque[_Entry] = field(default_factory=deque)
    in_flight: set[_Entry] = field(default_factory=set)
    # Set while the topic is refused or has no subscriber. One alert at a time is then retried.
    failure: Ack | None = None
    retry_at: float = -math.inf


class Outbox:
    def __init__(self, on_delivery: Callable[[Alert, Delivery], None]) -> None:
        self.recent_has_subscriber = False
        self.supports_expiry = False
        self._on_delivery = on_delivery
        self._entries: dict[str, _Entry] = {}
        self._queues: defaultdict[str, _TopicQueue] = defaultdict(_TopicQueue)
        self._sequence_numbers = count()
        self._has_seen_hub = self._has_disconnected = False
        self._is_hub_online: bool | None = None  # None: no status on this connection
        self._replay_at = math.inf

    def add(self, alert: Alert, delivery: Delivery = Delivery.PENDING, *, stored: bool) -> None:
        """`stored` means that an earlier process may have published it."""
        if alert.id in self._entries:
            return
        entry = _Entry(alert, delivery, next(self._sequence_numbers), may_be_repeat=stored)
        self._entries[alert.id] = entry
        if delivery is Delivery.PENDING:
            self._enqueue([entry])
            self._get_queue(alert).failure = None  # try the topic again at once

    def remove(self, alert_id: str) -> Alert | None:
        if not (entry := self._entries.pop(alert_id, None)):
            return None
        if entry in (queue := self._get_queue(entry.alert)).entries:
            queue.entries.remove(entry)
        return entry.alert

    def take_next(self, now: float) -> tuple[Alert, bool] | None:
        """Return the next alert to publish and its `repeat` flag. Then call `on_ack`."""
        ready = [
            queue
            for queue in self._queues.values()
            if queue.entries and not (queue.failure and (queue.in_flight or now < queue.retry_at))
        ]
        if not ready:
            return None
        queue = min(ready, key=lambda queue: queue.entries[0].sequence_number)
        queue.in_flight.add(entry := queue.entries.popleft())
        entry.has_expiring_copy = not (entry.alert.is_test or is_late(entry.alert))
        return entry.alert, entry.may_be_repeat

    def on_ack(self, alert: Alert, ack: Ack, now: float) -> None:
        queue = self._get_queue(alert)
        queue.in_flight = {each for each in queue.in_flight if each.alert.id != alert.id}
        queue.failure = None if ack.has_subscriber and not ack.error else ack
        if not (entry := self._entries.get(alert.id)):
            return
        entry.is_queued = False
        if not queue.failure:
            entry.is_final = entry.may_be_repeat and bool(self._is_hub_online)
            entry.may_be_repeat, entry.acknowledged_at = True, now
            is_unconfirmed = self._is_hub_online is False
            self._set_delivery(
                entry, Delivery.UNCONFIRMED if is_unconfirmed else Delivery.ACKNOWLEDGED
            )
        elif entry.delivery.is_owed:
            self._enqueue([entry])
            is_live = not is_late(queue.entries[-1].alert)
            queue.retry_at = now + (LIVE_RETRY_S if is_live else LATE_RETRY_S)

    def on_connect(self, now: float) -> None:
        """A birth message may have been missed, so unconfirmed alerts are repeated."""
        self._is_hub_online, self._replay_at = None, now + REPLAY_DELAY_S

    def on_disconnect(self) -> None:
        self._has_disconnected = True
        for queue in self._queues.values():
            interrupted, queue.in_flight, queue.failure = queue.in_flight, set(), None
            for entry in interrupted:
                entry.may_be_repeat, entry.is_queued = True, False
            self._enqueue(entry for entry in interrupted if entry.alert.id in self._entries)

    def on_hub_offline(self, now: float, *, retained: bool) -> None:
        """A `retained` status does not tell when the hub went offline."""
        if not retained and self._is_hub_online is not False:
            self._mark_replay_candidates(now)
        self._has_seen_hub, self._is_hub_online, self._replay_at = True, False, math.inf

    def on_hub_online(self, now: float, *, retained: bool) -> None:
        # A broker that restarts loses the hub's will.
        if not retained and self._is_hub_online is None and self._has_disconnected:
            self._mark_replay_candidates(now)
        self._has_seen_hub = self._is_hub_online = True
        self._replay_at = min(self._replay_at, now + REPLAY_DELAY_S)

    def run_timers(self, now: float) -> None:
        """Call at least once a second while connected."""
        if now >= self._replay_at:
            self._replay_at = math.inf
            self._replay()
        needs_late_copies = self.supports_expiry and not (
            self._has_seen_hub or self.recent_has_subscriber
        )
        for entry in list(self._entries.values()):
            alert = entry.alert
            if entry.delivery.is_owed or entry.is_replay_candidate:
                is_blocked = self._get_queue(alert).failure or not entry.is_queued
                if is_blocked and alert.timestamp.age_s > MAX_AGE_S:
                    self._expire(entry)
            elif entry.is_queued:
                continue
            elif needs_late_copies and entry.has_expiring_copy and is_late(alert):
                self._enqueue([entry])  # the live copy has expired for any absent subscriber
            elif now - entry.acknowledged_at > WILL_DELAY_S:
                self.remove(alert.id)

    def count_pending(self) -> tuple[int, int]:
        """Return how many alerts the broker lacks, and how many others lack only a subscriber."""
        failures = [
            self._get_queue(entry.alert).failure
            for entry in self._entries.values()
            if entry.delivery is Delivery.PENDING
        ]
        unsubscribed_count = sum(bool(failure and not failure.error) for failure in failures)
        return len(failures) - unsubscribed_count, unsubscribed_count

    def _mark_replay_candidates(self, now: float) -> None:
        for entry in self._entries.values():
            if not entry.is_final and now - entry.acknowledged_at < WILL_DELAY_S:
                entry.is_replay_candidate = True

    def _replay(self) -> None:
        candidates = [entry for entry in self._entries.values() if entry.is_replay_candidate]
        for entry in candidates:
            entry.is_replay_candidate = False
        if self.recent_has_subscriber:
            candidates = candidates[-1:]
        self._enqueue(candidates)
        self._enqueue(e for e in self._entries.values() if e.delivery is Delivery.UNCONFIRMED)

    def _expire(self, entry: _Entry) -> None:
        self.remove(entry.alert.id)
        was_received = entry.delivery is not Delivery.PENDING
        self._set_delivery(entry, Delivery.ACKNOWLEDGED if was_received else Delivery.EXPIRED)

    def _enqueue(self, entries: Iterable[_Entry]) -> None:
        for entry in entries:
            if not entry.is_queued:
                entry.is_queued = True
                queued = self._get_queue(entry.alert).entries
                index = bisect(queued, entry.sequence_number, key=attrgetter("sequence_number"))
                queued.insert(index, entry)

    def _get_queue(self, alert: Alert) -> _TopicQueue:
        return self._queues[get_alert_topic(alert.device_id, alert.sound)]

    def _set_delivery(self, entry: _Entry, delivery: Delivery) -> None:
        if delivery is not entry.delivery:
            entry.delivery = delivery
            self._on_delivery(entry.alert, delivery)
