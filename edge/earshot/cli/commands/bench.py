"""`earshot bench`: measures whether this device keeps up."""

import argparse
import json
import sys
from dataclasses import asdict

import numpy as np

from earshot.cli.bench.delivery import measure_delivery
from earshot.cli.bench.hardware import describe_hardware
from earshot.cli.bench.load import MIN_MARGIN, compute_margin, compute_real_time_factor, time_blocks
from earshot.cli.bench.report import LatencySummary, Report
from earshot.cli.bench.signals import generate_quiet, generate_talk
from earshot.cli.bench.startup import measure_startup
from earshot.config.loader import load_config
from earshot.config.schema import Config
from earshot.errors import EarshotError, UsageError
from earshot.events import Speakers
from earshot.models.bundle import Bundle
from earshot.pipeline import Pipeline
from earshot.version import __version__

_MAX_SECONDS = 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seconds", type=int, default=30, metavar="N", help="of each kind of sound (default: 30)")
    add("--mqtt", metavar="mqtt[s]://HOST[:PORT]", help="also time messages through this broker")
    add("--id", metavar="NAME", help="the sensor under whose topics to send them")
    add("--config", metavar="FILE", help="a TOML config, which these flags override")
    add("--models", metavar="DIR", help="a model bundle (default: the shipped one)")
    add("--json", action="store_true", help="print the figures as one line of JSON")


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.seconds <= _MAX_SECONDS:
        raise UsageError(f"--seconds must be from 1 to {_MAX_SECONDS}, not {args.seconds}")
    if sys.platform != "linux":
        raise UsageError("bench reads /proc, so it needs Linux")
    flags = {"mqtt.url": args.mqtt, "id": args.id, "detection.models": args.models}
    config = load_config(args.config, flags)
    bundle = Bundle(config.detection.models)
    to_subscriber = broker_error = None
    if config.mqtt.broker:
        try:
            to_subscriber = LatencySummary.from_times(measure_delivery(config))
        except EarshotError as error:  # raised after the other results are printed
            broker_error = error
    report = _build_report(bundle, config, args.seconds, to_subscriber)
    print(json.dumps(asdict(report)) if args.json else report.format_table(), flush=True)
    if broker_error:
        raise broker_error
    return 0 if report.keeps_up else 1


def _build_report(
    bundle: Bundle, config: Config, duration_s: int, to_subscriber: LatencySummary | None
) -> Report:
    def time_pipeline(samples: np.ndarray, only: list[str] | None = None) -> list[float]:
        pipeline = Pipeline(bundle, only=only, method=config.detection.method)
        return time_blocks(pipeline, samples, duration_s)

    talk = generate_talk()
    stages = {
        "features": time_pipeline(talk, []),
        "sounds": time_pipeline(talk, [sound.name for sound in bundle.manifest.sounds]),
        "counter": time_pipeline(talk, [Speakers.type]),
    }
    blocks = {"quiet": time_pipeline(generate_quiet()), "talk": time_pipeline(talk)}
    startup = measure_startup(config.detection, talk)
    source_count = len(config.get_sources())
    margin = min(compute_margin(times_s, source_count) for times_s in blocks.values())
    return Report(
        hardware=describe_hardware(),
        version=__version__,
        bundle=bundle.manifest.id,
        stages={name: LatencySummary.from_times(times_s) for name, times_s in stages.items()},
        blocks={name: LatencySummary.from_times(times_s) for name, times_s in blocks.items()},
        real_time_factor={
            name: round(compute_real_time_factor(times_s), 5) for name, times_s in blocks.items()
        },
        startup_s=round(startup.duration_s, 3),
        peak_memory_mib=round(startup.peak_mib, 1),
        to_subscriber=to_subscriber,
        source_count=source_count,
        margin=round(margin, 2),
        keeps_up=margin >= MIN_MARGIN,
    )
