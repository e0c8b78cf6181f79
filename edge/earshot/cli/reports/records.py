"""Events and file summaries as flat records, whose keys are the JSON keys and the CSV columns."""

import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from earshot.analysis import AnalysisSettings
from earshot.cli.reports.summary import FileSummary
from earshot.events import Event, SoundEvent
from earshot.formatting import escape_unprintable

_EVENT_COLUMNS = "file type start end decided_at confidence level_dbfs men women total"
_CLIP_NAME = re.compile(r"(.*)-\d\d+h\d\dm\d\d\.\ds-\w+\.wav", re.DOTALL)


def get_event_columns(has_times: bool, has_clips: bool) -> list[str]:
    optional_columns = ["start_time", "end_time"] * has_times + ["clip"] * has_clips
    return [*_EVENT_COLUMNS.split(), *optional_columns, "bundle", "sensitivity", "calibration"]


def create_event_record(
    event: Event,
    path: str,
    settings: AnalysisSettings,
    start_time: datetime | None = None,
    clip_prefix: Path | None = None,
) -> dict[str, Any]:
    record = {"type": event.type, "file": path} | event.as_dict()
    if start_time:
        record["start_time"] = _format_time(start_time, event.start)
        record["end_time"] = _format_time(start_time, event.end)
    record["bundle"] = settings.bundle.manifest.id
    if isinstance(event, SoundEvent):
        record["sensitivity"] = float(settings.sensitivities[event.type])
        record["calibration"] = settings.calibration_summary
        if clip_prefix:
            record["clip"] = str(get_clip_path(clip_prefix, event))
    return record


def create_summary_record(summary: FileSummary, settings: AnalysisSettings) -> dict[str, Any]:
    """A measurement is None if no audio was read."""
    measurements: dict[str, float] = {
        "duration_s": round(summary.duration_s, 3),
        "silence_s": summary.silence_s,
        **{f"{name}_count": count for name, count in summary.sound_counts.items()},
    }
    if summary.counting:
        measurements |= {"men_s": summary.men_s, "women_s": summary.women_s}
    return {
        "file": summary.path,
        "status": "ok" if not summary.errors else "partial" if summary.duration_s else "failed",
        **({"start_time": _format_time(summary.start_time, 0)} if summary.start_time else {}),
        **(measurements if summary.duration_s else dict.fromkeys(measurements)),
        "error": "; ".join(map(str, summary.errors)) or None,
        "bundle": settings.bundle.manifest.id,
        "sensitivity": _get_sensitivity(settings),
        "calibration": settings.calibration_summary,
    }


def format_settings(settings: AnalysisSettings) -> str:
    parts = [f"bundle {settings.bundle.manifest.id}"]
    if settings.method != "fused":
        parts.append(f"method {settings.method}")
    if (sensitivity := _get_sensitivity(settings)) is not None:
        parts.append(f"sensitivity {sensitivity}".removesuffix(".0"))
    parts.append(f"calibration {escape_unprintable(settings.calibration_summary or 'none')}")
    return ", ".join(parts)


def get_clip_path(prefix: Path, event: SoundEvent) -> Path:
    """Return a path such as `prefix`-01h02m03.4s-scream.wav, with the time of the decision."""
    minutes, tenths = divmod(round(event.decided_at * 10), 600)
    offset = f"{minutes // 60:02}h{minutes % 60:02}m{tenths / 10:04.1f}s"
    return prefix.with_name(f"{prefix.name}-{offset}-{event.type}.wav")


def get_clip_prefix_name(path: Path) -> str:
    """Return the name of the prefix that `get_clip_path` made `path` from, or else ""."""
    match = _CLIP_NAME.fullmatch(path.name)
    return match[1] if match else ""


def _get_sensitivity(settings: AnalysisSettings) -> float | str | None:
    """Return the value that the enabled sounds share, or text with the value of each."""
    values = {name: float(settings.sensitivities[name]) for name in settings.sound_names}
    if len(set(values.values())) > 1:
        return " ".join(f"{name}={value:g}" for name, value in values.items())
    return next(iter(values.values()), None)


def _format_time(start_time: datetime, offset_s: float) -> str:
    return (start_time + timedelta(seconds=offset_s)).isoformat(timespec="milliseconds")
