"""Runs a generator for each job in worker processes, and delivers the items in job order.

Unlike multiprocessing.Pool, it streams the items and survives a worker that crashes.
"""

import multiprocessing
import pickle
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from tempfile import SpooledTemporaryFile
from typing import IO

# Items of later jobs wait in spools. These bound the memory and descriptors that the spools use.
_MAX_JOBS_AHEAD = 200
_SPOOL_MEMORY_BYTES = 16_384
_TERMINATE_TIMEOUT_S = 2.0


class OrderedPool[Item]:
    """`run_job` takes a job's index and yields its items, none of which is None."""

    def __init__(
        self,
        run_job: Callable[[int], Iterable[Item]],
        *,
        on_arrival: Callable[[int, Item], None],
        on_delivery: Callable[[Item], None],
        create_crash_item: Callable[[int, str], Item],
    ) -> None:
        self._run_job, self._create_crash_item = run_job, create_crash_item
        self._on_arrival, self._on_delivery = on_arrival, on_delivery
        self._processes: dict[Connection, multiprocessing.process.BaseProcess] = {}
        self._running_jobs: dict[Connection, int] = {}
        self._spools: dict[int, IO[bytes]] = {}
        self._current_job = self._next_job = 0

    def run(self, job_count: int, worker_count: int) -> None:
        try:
            while self._current_job < job_count:
                job_limit = min(job_count, self._current_job + _MAX_JOBS_AHEAD)
                while self._next_job < job_limit and len(self._running_jobs) < worker_count:
                    self._start_next_job()
                ready = wait(self._running_jobs)
                for connection in [each for each in self._running_jobs if each in ready]:
                    self._receive_item(connection)
                self._advance_current_job()
        finally:
            for process in self._processes.values():
                process.terminate()
            for connection in list(self._processes):
                self._remove_worker(connection)
            for spool in self._spools.values():
                spool.close()

    def _start_next_job(self) -> None:
        idle_connections = self._processes.keys() - self._running_jobs.keys()
        connection = idle_connections.pop() if idle_connections else self._start_worker()
        with suppress(ConnectionError):  # `_receive_item` reports a dead worker
            connection.send(self._next_job)
        self._running_jobs[connection] = self._next_job
        self._next_job += 1

    def _start_worker(self) -> Connection:
        context = multiprocessing.get_context("fork")  # shares the imports and the bundle
        connection, child_connection = context.Pipe()
        arguments = child_connection, [connection, *self._processes]
        process = context.Process(target=self._serve_jobs, args=arguments, daemon=True)
        with child_connection:
            process.start()
        self._processes[connection] = process
        return connection

    def _serve_jobs(self, connection: Connection, parent_connections: list[Connection]) -> None:
        # Ctrl-C is the parent's to handle. Its SIGTERM raises here, as `run_command` arranged.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with suppress(KeyboardInterrupt, EOFError, ConnectionError):
            for parent_connection in parent_connections:
                parent_connection.close()  # so that the parent's exit ends this process
            while True:
                for item in self._run_job(connection.recv()):
                    connection.send(item)
                connection.send(None)

    def _receive_item(self, connection: Connection) -> None:
        job = self._running_jobs[connection]
        try:
            item = connection.recv()
        except (EOFError, OSError):
            exit_code = self._remove_worker(connection)
            cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
            self._handle_item(job, self._create_crash_item(job, f"its worker ended: {cause}"))
            item = None
        if item is None:
            del self._running_jobs[connection]
        else:
            self._handle_item(job, item)

    def _handle_item(self, job: int, item: Item) -> None:
        self._on_arrival(job, item)
        if job == self._current_job:
            self._on_delivery(item)
            return
        if job not in self._spools:
            self._spools[job] = SpooledTemporaryFile(_SPOOL_MEMORY_BYTES)  # noqa: SIM115
        pickle.dump(item, self._spools[job])

    def _advance_current_job(self) -> None:
        running_jobs = self._running_jobs.values()
        while self._current_job < self._next_job and self._current_job not in running_jobs:
            self._current_job += 1
            if self._current_job in self._spools:
                with self._spools.pop(self._current_job) as spool:
                    for item in self._read_spool(spool):
                        self._on_delivery(item)

    def _read_spool(self, spool: IO[bytes]) -> Iterator[Item]:
        size = spool.tell()
        spool.seek(0)
        while spool.tell() < size:
            yield pickle.load(spool)

    def _remove_worker(self, connection: Connection) -> int:
        """Return the worker's exit code."""
        process = self._processes.pop(connection)
        process.join(_TERMINATE_TIMEOUT_S)
        process.kill()
        process.join()
        connection.close()
        return process.exitcode or 0
