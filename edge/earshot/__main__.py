"""`python -m earshot` is the `earshot` command."""

import sys

from earshot.cli.main import main

sys.exit(main())
