"""Puts the played scenes and the sensor's own count of samples on the clock of a recording."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import signal

from earshot.features.spectrum import compute_step_features
from earshot.sample_grid import LEAD_SAMPLES, SAMPLE_RATE, STEP_SAMPLES
from earshot_training.evaluation.scenes import Scene

_MAX_GAP_SAMPLES = 10 * SAMPLE_RATE
_LEVEL_TOLERANCE_DB = 0.15
_ALERTS_COMPARED = 20
_NEARBY_READS = 500


class Arrival(NamedTuple):
    arrived_s: float  # at the subscriber, on the recording's clock
    decided_at_s: float  # on the sensor's
    level_dbfs: float


def estimate_position_s(reads: np.ndarray, time_s: float) -> float:
    """How far a recording had come at `time_s`, given each read's time and the seconds read so far.

    Reads can only be late, so the smallest offset is the true one. Only nearby ones count: the
    virtual microphone's clock drifts from the system's by about 6 ms a minute.
    """
    nearby = reads[np.argsort(np.abs(reads[:, 0] - time_s))[:_NEARBY_READS]]
    return time_s - float((nearby[:, 0] - nearby[:, 1]).min())


def locate_scenes(scenes: Iterable[Scene], recording: np.ndarray, start: int) -> Iterator[Scene]:
    """Scenes that were played in turn from about sample `start`, with the recording's times."""
    for scene in scenes:
        segment = recording[start : start + len(scene.samples) + _MAX_GAP_SAMPLES]
        # Only the scream: looped noise would match at several offsets.
        onset, end = (round(time_s * SAMPLE_RATE) for time_s in (scene.onset_s, scene.end_s))
        match = signal.correlate(segment, scene.samples[onset:end], "valid", "fft")
        energies = np.cumsum(np.square(segment, dtype=float))
        energies = energies[end - onset - 1 :] - np.pad(energies, (1, 0))[: len(match)]
        start += int((match / np.sqrt(energies + 1e-6)).argmax()) - onset
        shift_s = start / SAMPLE_RATE
        yield scene._replace(onset_s=scene.onset_s + shift_s, end_s=scene.end_s + shift_s)
        start += len(scene.samples)


def estimate_sensor_start_s(arrivals: Sequence[Arrival], recording: np.ndarray) -> float:
    """Return the recording's time of the sensor's first sample, or NaN if no offset fits.

    Each alert states the level of the step that decided it. The right start is the one at which
    the recording has those same levels.
    """
    if not arrivals:
        return math.nan
    latest_s = min(arrival.arrived_s - arrival.decided_at_s for arrival in arrivals)
    starts_s = latest_s + np.arange(-500, 20) / 1000
    compared = arrivals[:: math.ceil(len(arrivals) / _ALERTS_COMPARED)]
    errors_db = np.array(
        [
            [
                _compute_level_dbfs(recording, start_s + each.decided_at_s) - each.level_dbfs
                for each in compared
            ]
            for start_s in starts_s
        ]
    )
    mean_errors_db = np.abs(errors_db).mean(axis=1)
    return (
        float(starts_s[mean_errors_db.argmin()])
        if mean_errors_db.min() < _LEVEL_TOLERANCE_DB
        else math.nan
    )


def _compute_level_dbfs(recording: np.ndarray, end_s: float) -> float:
    end = min(max(round(end_s * SAMPLE_RATE), STEP_SAMPLES + LEAD_SAMPLES), len(recording))
    step = compute_step_features(recording[end - STEP_SAMPLES - LEAD_SAMPLES : end])
    return 10 * math.log10(step.mean_square.mean())
