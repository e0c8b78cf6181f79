"""python -m earshot_benchmarks.hub: prints a line for each step, and exits 1 if one fails."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from earshot.errors import EarshotError, run_command
from earshot_benchmarks.hub.home import Home
from earshot_benchmarks.hub.home_assistant import VERSION, install_home_assistant
from earshot_benchmarks.hub.steps import STEPS


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m earshot_benchmarks.hub")
    cache = Path.home() / ".cache" / "earshot" / f"home-assistant-{VERSION}"
    parser.add_argument("--install-in", type=Path, default=cache, help=f"default: {cache}")
    parser.add_argument("--only", choices=STEPS, action="append", help="may be repeated")
    args = parser.parse_args()
    python = install_home_assistant(args.install_in.absolute())
    steps = [STEPS[name] for name in args.only or STEPS]
    with tempfile.TemporaryDirectory(prefix="earshot-hub-") as directory, ExitStack() as stack:
        home = Home(stack, python, Path(directory))
        for step in steps:
            try:
                step(home)
            except (TimeoutError, EarshotError) as error:
                print(f"{home.hub.log}\n{home.sensor.log}\nFAIL  {step.__doc__}\n      {error}")
                return 1
            print(f"pass  {step.__doc__}", flush=True)
    print(f"Home Assistant {VERSION}: {len(steps)} steps passed")
    return 0


sys.exit(run_command(main))
