#!/bin/sh
# Installs, upgrades or removes Earshot on the Raspberry Pi that runs it: sudo deploy/install.sh
set -eu
if ! /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 13))' 2>/dev/null; then
    echo "earshot: Earshot needs 64-bit Raspberry Pi OS Trixie," \
        "and this system has no Python 3.13 or later; nothing was changed" >&2
    exit 1
fi
deploy=$(dirname "$(readlink -f "$0")")
PYTHONPATH="$deploy:$deploy/../edge" exec /usr/bin/python3 -BP -m earshot_deploy.installer "$@"
