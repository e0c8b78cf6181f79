"""In a subprocess, since forking the test process would copy other tests' threads."""

import json
import subprocess
import sys

PROGRAM = """
import json, multiprocessing, os, signal
from earshot.cli.batch.pool import OrderedPool

last_job_finished = multiprocessing.get_context("fork").Event()

def run_job(index):
    if index == 0:  # finishes only if the other jobs run meanwhile
        assert last_job_finished.wait(60)
    yield from ([index, number] for number in range(2000))
    if index == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    if index == 4:
        last_job_finished.set()

items = []
OrderedPool(
    run_job,
    on_arrival=lambda index, item: None,
    on_delivery=items.append,
    create_crash_item=lambda index, cause: [index, cause],
).run(5, 2)
print(json.dumps(items))
"""


def test_jobs_run_at_once_survive_a_crash_and_are_delivered_in_order():
    expected = [[index, number] for index in range(5) for number in range(2000)]
    expected.insert(3 * 2000, [2, "its worker ended: Killed"])
    assert json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM])) == expected
