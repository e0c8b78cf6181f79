"""The schema of a bundle's manifest.json, and the migration from format 1."""

import hashlib
import json
import math
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from earshot.events import SCREAM

FORMAT_VERSION = 2
MANIFEST_NAME = "manifest.json"
# A sound's name becomes part of MQTT topics, entity ids, config keys and column names.
SOUND_NAME_PATTERN = r"\A[a-z][a-z0-9_]{0,31}\Z"
RESERVED_SOUND_NAMES = ("screams", "speakers", "test", "mute")

Seconds = Annotated[float, Meta(ge=0)]


class Timing(msgspec.Struct, frozen=True, kw_only=True):
    """How the tracker turns one sound's scores into events."""

    # An event continues while the score is within this many logits of the threshold.
    release_margin: Annotated[float, Meta(ge=0)] = 3.0
    # An event ends after this long below that margin.
    gap_s: Seconds = 1.2
    # An event ends after this long in any case, so that a continuing sound alerts again.
    max_duration_s: Seconds = 15.0
    # Scores rise and fall about this long after the sound does.
    lag_s: Seconds = 0.2
    # Whether the hub shows an on/off state while the event lasts.
    episode: bool = False


class Sound(msgspec.Struct, frozen=True, kw_only=True):
    name: Annotated[str, Meta(pattern=SOUND_NAME_PATTERN)]
    # The index of this sound's score in the detector's output; None if only a head scores it.
    output: Annotated[int, Meta(ge=0)] | None
    # The score that raises an alert at the default sensitivity.
    threshold: float
    # Confidence = sigmoid(slope * score + intercept), as (slope, intercept).
    confidence: tuple[float, float]
    timing: Timing = Timing()

    def compute_confidence(self, score: float) -> float:
        slope, intercept = self.confidence
        return 0.5 + 0.5 * math.tanh((slope * score + intercept) / 2)


class DetectorLayout(msgspec.Struct, frozen=True, kw_only=True):
    """The outputs of detector.tflite: a score for each sound, then one for speech."""

    output_count: Annotated[int, Meta(gt=0)]
    embedding_length: Annotated[int, Meta(gt=0)]
    # The counter runs only on windows in which the speech score reaches this; None is always.
    speech_threshold: float | None = None


class CascadeThresholds(msgspec.Struct, frozen=True, kw_only=True):
    """The operating point of a format 1 bundle's scream cascade."""

    # The score that a stage must reach for the next to run.
    gate: float
    screener: float
    verifier: float
    # Score = verifier's logit + method4_weight * (method 4's clipped ratio - its upper bound).
    method4_weight: float
    method4_range: tuple[float, float]
    # `Sound.threshold` and `Sound.confidence`, for the cascade and for method 4 alone.
    alert: float
    paper_alert: float
    confidence: tuple[float, float]
    paper_confidence: tuple[float, float]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    features: dict[str, float]
    sounds: Annotated[list[Sound], Meta(min_length=1)]
    # Screams as `method = "paper"` scores them.
    paper: Sound
    # Exactly one is set: a streaming network, or the scream cascade of format 1.
    detector: DetectorLayout | None = None
    cascade: CascadeThresholds | None = None
    sha256: dict[str, str]
    provenance: dict[str, Any]
    id: str = ""

    def __post_init__(self) -> None:
        names = [sound.name for sound in self.sounds]
        for name in names:
            if name in RESERVED_SOUND_NAMES or names.count(name) > 1:
                raise ValueError(f"the sound name {name!r} is reserved or listed twice")
        if (self.detector is None) == (self.cascade is None):
            raise ValueError("exactly one of detector and cascade must be set")
        output_count = self.detector.output_count if self.detector else 1
        for sound in self.sounds:
            has_head = f"head_{sound.name}.npy" in self.sha256
            if not (has_head if sound.output is None else sound.output < output_count):
                raise ValueError(f"the sound {sound.name!r} has neither an output nor a head")

    def compute_id(self) -> str:
        """A digest of the operating points and, through their checksums, the files."""
        return _compute_digest(
            self.features, self.sounds, self.paper, self.detector, self.cascade, self.sha256
        )


class ManifestV1(msgspec.Struct, frozen=True, kw_only=True):
    features: dict[str, float]
    thresholds: CascadeThresholds
    sha256: dict[str, str]
    provenance: dict[str, Any]
    id: str = ""

    def compute_id(self) -> str:
        return _compute_digest(self.features, self.thresholds, self.sha256)

    def migrate(self) -> Manifest:
        """Keep `id`, which stored alerts and calibrations refer to."""
        cascade = self.thresholds
        scream = Sound(
            name=SCREAM, output=0, threshold=cascade.alert, confidence=cascade.confidence
        )
        return Manifest(
            features=self.features,
            sounds=[scream],
            paper=msgspec.structs.replace(
                scream, threshold=cascade.paper_alert, confidence=cascade.paper_confidence
            ),
            cascade=cascade,
            sha256=self.sha256,
            provenance=self.provenance,
            id=self.id,
        )


def _compute_digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(msgspec.to_builtins(values)).encode()).hexdigest()[:16]
