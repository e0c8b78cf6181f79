import subprocess
import sys

import pytest


def run_program(body, **options):
    source = f"import os, sys\nfrom earshot.errors import *\ndef command():\n {body}\n"
    command = [sys.executable, "-c", f"{source}sys.exit(run_command(command))"]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=60, **options)


@pytest.mark.parametrize("flush", [False, True])
def test_output_that_cannot_be_written_is_one_line_and_exit_1(flush):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        process = run_program(f"print('event', flush={flush}); return 0", stdout=full)
    assert process.returncode == 1
    assert process.stderr == "earshot: [Errno 28] No space left on device\n"


def test_a_broken_pipe_that_is_not_standard_output_is_reported():
    body = "read_end, write_end = os.pipe(); os.close(read_end); os.write(write_end, b'x')"
    process = run_program(body, stdout=subprocess.PIPE)
    assert (process.returncode, process.stderr) == (1, "earshot: [Errno 32] Broken pipe\n")


def test_a_repeated_sigterm_does_not_interrupt_the_cleanup():
    body = """try: signal.raise_signal(signal.SIGTERM)
 finally: signal.raise_signal(signal.SIGTERM); print_error('cleaned up')"""
    process = run_program(body)
    assert (process.returncode, process.stderr) == (143, "earshot: cleaned up\n")
