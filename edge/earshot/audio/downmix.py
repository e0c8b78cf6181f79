"""Many channels to one, so that a dead, inverted, hissing or playback channel costs nothing."""

import math
from collections import deque

import numpy as np

from earshot.sample_grid import STEP_SAMPLES

# The share of the covariance that is carried from one step to the next.
_COVARIANCE_DECAY = 0.8
# A channel is inverted when its correlation with the loudest falls below this.
_INVERSION_CORRELATION = -0.3
# Below the first, two channels are unrelated; above the second, they hold the same sound.
_UNRELATED_CORRELATION, _COHERENT_CORRELATION = 0.3, 0.6

# A channel is stationary while the power of its first difference stays within 3 dB.
_STATIONARY_POWER_RATIO = 2.0
_MIN_STATIONARY_STEPS, _MAX_STATIONARY_STEPS = 3, 10
# Hiss is at least 10 dB above the noise floor of another channel.
_HISS_POWER_RATIO = 10.0
# -90 dBFS. A quieter channel that has never varied is an unconnected input.
_UNCONNECTED_POWER = 1e-9
# A dead channel may click; sound lasts longer.
_MIN_ACTIVE_STEPS = 5
# -135 dBFS: above the ripple that resampling adds to a constant.
_SILENT_POWER = 3e-14
# How long a channel must differ from the microphones to count as playback.
_PLAYBACK_STEPS = 3
_MIN_ARRAY_CHANNELS = 3
# In 5.1 and 7.1 the third channel carries dialogue that no other channel has.
_CENTRE_INDEX = {6: 2, 8: 2}


class Downmix:
    """Adds the usable channels in phase, at the level of the loudest.

    The weights change only between steps and use no later samples, so mixing adds no delay.
    """

    def __init__(self, channel_count: int) -> None:
        self._signs = [1.0] * channel_count
        self._covariance = np.zeros((channel_count, channel_count))
        self._weights: np.ndarray | None = None
        self._offset = 0.0
        self._hiss_detector = _HissDetector(channel_count)
        self._playback_detector = _PlaybackDetector(channel_count)

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """Mix (frames, channels). Every block but the last must hold whole steps."""
        if frames.shape[1] == 1:
            return np.ascontiguousarray(frames[:, 0])
        mixed = np.empty(len(frames), np.float32)
        for start in range(0, len(frames), STEP_SAMPLES):
            step = slice(start, start + STEP_SAMPLES)
            mixed[step] = self._mix_step(frames[step].T.astype(np.float64, order="C"))
        return mixed

    def _mix_step(self, channels: np.ndarray) -> np.ndarray:
        length = channels.shape[1]
        means = channels.sum(axis=1) / length
        centred = channels - means[:, None]
        self._covariance = _COVARIANCE_DECAY * self._covariance + centred @ centred.T
        # The first difference keeps the power of hum and of pink noise steady.
        difference = channels[:, 1:] - channels[:, :-1]
        powers = (np.vecdot(difference, difference) / length).tolist()
        weights = self._compute_weights(powers)
        if self._weights is not None:
            # New weights would turn the channels' DC offsets into a click.
            self._offset += float((self._weights - weights) @ means)
        self._weights = weights
        return weights @ channels + self._offset

    def _compute_weights(self, powers: list[float]) -> np.ndarray:
        covariance, signs = self._covariance.tolist(), self._signs
        levels = [math.sqrt(row[index]) for index, row in enumerate(covariance)]
        indices = self._playback_detector.select_microphones(powers, self._covariance)
        indices = self._hiss_detector.select_usable(indices, powers, covariance)
        loudest = max(indices, key=levels.__getitem__)
        max_level = levels[loudest]
        gain = max_level / sum(levels[index] for index in indices) if max_level else 1 / len(signs)
        weights = [0.0] * len(signs)
        for index in indices:
            shared = signs[index] * signs[loudest] * covariance[loudest][index]
            if shared < _INVERSION_CORRELATION * max_level * levels[index]:
                signs[index] = -signs[index]
            weights[index] = gain * signs[index]
        return np.array(weights)


class _HissDetector:
    """Excludes a channel while it is loud, stationary and unrelated to a quieter one.

    Stationary noise holds no event, and the channel is included again in the step that it varies.
    """

    def __init__(self, channel_count: int) -> None:
        self._histories = [deque[float](maxlen=_MAX_STATIONARY_STEPS) for _ in range(channel_count)]
        self._active_counts = [0] * channel_count

    def select_usable(
        self, indices: list[int], powers: list[float], covariance: list[list[float]]
    ) -> list[int]:
        floors, is_stationary, has_varied = [], [], []
        for index, history in enumerate(self._histories):
            history.append(powers[index])
            floors.append(min(history))
            is_stationary.append(max(history) <= _STATIONARY_POWER_RATIO * floors[index])
            is_active = powers[index] > max(_STATIONARY_POWER_RATIO * floors[index], _SILENT_POWER)
            self._active_counts[index] += is_active
            has_varied.append(is_active or self._active_counts[index] >= _MIN_ACTIVE_STEPS)
        if len(history) < _MIN_STATIONARY_STEPS or max(floors) <= _HISS_POWER_RATIO * min(floors):
            return indices

        def is_hiss(index: int, other: int) -> bool:
            if floors[index] <= _HISS_POWER_RATIO * floors[other] or powers[other] <= _SILENT_POWER:
                return False
            # Never prefer a channel that may be dead to one that has carried sound.
            is_other_usable = has_varied[other] or (
                not has_varied[index] and floors[other] > _UNCONNECTED_POWER
            )
            product = covariance[index][index] * covariance[other][other]
            is_unrelated = covariance[index][other] ** 2 <= _UNRELATED_CORRELATION**2 * product
            return is_other_usable and is_unrelated

        return [
            index
            for index in indices
            if not (is_stationary[index] and any(is_hiss(index, other) for other in indices))
        ]


class _PlaybackDetector:
    """Excludes a channel of an array that is not a microphone, until it agrees with them.

    It is recognised by digital silence while most channels have signal, or by being unrelated
    to a coherent majority. The second test also excludes a microphone that crackles.
    """

    def __init__(self, channel_count: int) -> None:
        self._all_indices = list(range(channel_count))
        self._outlier_steps = np.zeros(channel_count, int)

    def select_microphones(self, powers: list[float], covariance: np.ndarray) -> list[int]:
        count = len(powers)
        if count < _MIN_ARRAY_CHANNELS:
            return self._all_indices
        has_signal = np.array(powers) > _SILENT_POWER
        levels = np.sqrt(covariance.diagonal()) + _SILENT_POWER
        correlation = np.abs(covariance) / np.outer(levels, levels)
        group_sizes = (correlation > _COHERENT_CORRELATION).sum(axis=1)
        if 2 * has_signal.sum() > count:
            self._outlier_steps += ~has_signal
        if group_sizes.max() >= _MIN_ARRAY_CHANNELS and 2 * group_sizes.max() > count:
            agreement = correlation[group_sizes.argmax()]
            self._outlier_steps += has_signal & (agreement < _UNRELATED_CORRELATION)
            self._outlier_steps[agreement > _COHERENT_CORRELATION] = 0
        if count in _CENTRE_INDEX:
            self._outlier_steps[_CENTRE_INDEX[count]] = 0
        is_microphone = self._outlier_steps < _PLAYBACK_STEPS
        if not (is_microphone & has_signal).any():
            return self._all_indices
        return np.flatnonzero(is_microphone).tolist()
