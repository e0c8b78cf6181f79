"""`earshot doctor`: checks each part of the sensor, and prints a remedy for each failure."""

import argparse
import json
from dataclasses import asdict
from itertools import chain

from earshot.cli.doctor.broker import check_broker
from earshot.cli.doctor.disk import check_disk
from earshot.cli.doctor.finding import Finding
from earshot.cli.doctor.models import check_models
from earshot.cli.doctor.sources import check_sources
from earshot.cli.sensor_options import add_sensor_options, load_sensor_config
from earshot.formatting import escape_unprintable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sensor_options(parser)
    parser.add_argument("--json", action="store_true", help="print one finding a line")


def run(args: argparse.Namespace) -> int:
    config, recording = load_sensor_config(args)
    is_healthy = True
    for finding in chain(
        check_models(config),
        check_sources(config, recording),
        check_broker(config),
        check_disk(config),
    ):
        is_healthy &= finding.ok
        print(_format_json(finding) if args.json else _format_text(finding), flush=True)
    return 0 if is_healthy else 1


def _format_json(finding: Finding) -> str:
    return json.dumps({"ok": finding.ok, **asdict(finding)})


def _format_text(finding: Finding) -> str:
    prefix = f"[{escape_unprintable(finding.source)}] " if finding.source else ""
    line = f"{'ok' if finding.ok else 'FAIL':6}{finding.check:13}{prefix}{finding.detail}"
    return line if finding.ok else f"{line}\n{'':6}{'to mend:':13}{finding.remedy}"
