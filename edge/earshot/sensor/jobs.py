"""A thread that runs jobs in order, for work that neither detection nor MQTT may wait for."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress

logger = logging.getLogger(__name__)


class JobThread(threading.Thread):
    def __init__(self, name: str, max_queued_jobs: int) -> None:
        super().__init__(name=name, daemon=True)
        self._jobs: queue.Queue[Callable[[], object]] = queue.Queue(max_queued_jobs)

    @property
    def queued_count(self) -> int:
        return self._jobs.qsize()

    def submit(self, job: Callable[[], object]) -> bool:
        """Never blocks. Return False if the queue is full or the thread is stopping."""
        try:
            self._jobs.put_nowait(job)
        except (queue.Full, queue.ShutDown):
            return False
        return True

    def stop(self) -> None:
        """End the thread once the queued jobs have run."""
        self._jobs.shutdown()

    def run(self) -> None:
        with suppress(queue.ShutDown):
            while True:
                job = self._jobs.get()
                try:
                    job()
                except Exception:  # later jobs must still run
                    logger.exception("a %s job failed", self.name)
