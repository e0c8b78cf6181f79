"""`python -m earshot_benchmarks.screams.paper`: the scream paper's experiment alone."""

import sys

from earshot_benchmarks.screams.__main__ import main

if __name__ == "__main__":
    sys.exit(main([*sys.argv[1:], "--only", "paper"]))
