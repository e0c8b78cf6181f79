"""Checks that the bundle and calibrations load, and that this device runs them fast enough."""

from collections.abc import Iterator

from earshot.cli.bench.load import MIN_MARGIN, SLOW_REMEDY, compute_margin, time_blocks
from earshot.cli.bench.signals import generate_talk
from earshot.cli.doctor.finding import Finding
from earshot.config.schema import Config
from earshot.errors import EarshotError, UsageError
from earshot.models.bundle import Bundle
from earshot.pipeline import Pipeline
from earshot.sounds.calibration.manager import CalibrationManager

_TIMED_S = 4


def check_models(config: Config) -> Iterator[Finding]:
    settings = config.detection
    try:
        pipeline = Pipeline(settings.models, method=settings.method)
    except EarshotError as error:
        remedy = "copy the bundle again, or remove detection.models to use the shipped one"
        yield Finding("models", str(error), remedy if settings.models else "reinstall Earshot")
        return
    manifest = pipeline.bundle.manifest
    try:
        config.check_sound_names([sound.name for sound in manifest.sounds])
    except UsageError as error:
        yield Finding("models", str(error), "correct or remove that table in the config")
    else:
        yield Finding("models", f"bundle {manifest.id} is intact")
    yield from _check_calibrations(config, pipeline.bundle)
    block_times_s = time_blocks(pipeline, generate_talk(), _TIMED_S)
    yield check_margin(compute_margin(block_times_s, len(config.get_sources())))


def check_margin(real_time_multiple: float) -> Finding:
    detail = f"{real_time_multiple:.1f} times real time, for all sources"
    if real_time_multiple >= MIN_MARGIN:
        return Finding("speed", detail)
    return Finding("speed", f"only {detail}", SLOW_REMEDY)


def _check_calibrations(config: Config, bundle: Bundle) -> Iterator[Finding]:
    for key in map(config.get_source_key, config.get_sources()):
        manager = CalibrationManager(config.get_source_directory(key), bundle)
        manager.refresh()
        if manager.error_message:
            remedy = "calibrate again, or `earshot calibrate --reset`"
            yield Finding("calibration", manager.error_message, remedy, key or None)
        elif manager.summary:
            yield Finding("calibration", manager.summary, source=key or None)
