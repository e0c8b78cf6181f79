"""python -m earshot_benchmarks.soak: prints a line for each check, and exits 1 if any fails."""

import argparse
import sys
import tempfile
from pathlib import Path

from earshot.errors import run_command
from earshot_benchmarks.soak import endurance, faults, fleet, live_topic, microphone

# Each check, with its full size and its quick size.
CHECKS = {
    "faults": (faults.check_delivery_under_faults, 1000, 200),
    "live-topic": (live_topic.check_live_topic_alone, 5, 2),
    "microphone": (microphone.check_fault_detection, 5, 1),
    "idle": (endurance.check_idle_writes, 1, 0.1),
    "fleet": (fleet.check_shared_broker, 50, 5),
    "memory": (endurance.check_memory_growth, 72, 1),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m earshot_benchmarks.soak")
    parser.add_argument("--only", choices=CHECKS, action="append", help="may be repeated")
    parser.add_argument("--quick", action="store_true", help="small sizes, in about seven minutes")
    args = parser.parse_args()
    failure_count = 0
    for name in args.only or CHECKS:
        check, full_size, quick_size = CHECKS[name]
        with tempfile.TemporaryDirectory(prefix="earshot-soak-") as directory:
            passed, figures = check(Path(directory), quick_size if args.quick else full_size)
        print(f"{'pass' if passed else 'FAIL'}  {name}: {figures}", flush=True)
        failure_count += not passed
    return 1 if failure_count else 0


sys.exit(run_command(main))
