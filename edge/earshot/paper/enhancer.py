"""The Wave-U-Net's scream track, for one chunk or for a stream of any length."""

from collections.abc import Iterable, Iterator

import numpy as np

from earshot.models.network import Network

# Half the shipped network's frame hop: chunks whose frames interleave make different errors.
# With another hop, it only shortens the overlap.
_INTERLEAVE_SAMPLES = 64


class Enhancer:
    def __init__(self, network: Network) -> None:
        self._network = network
        self.chunk_samples = network.input_length
        self.hop_samples = self.chunk_samples // 2 - _INTERLEAVE_SAMPLES

    def chunk(self, samples: np.ndarray) -> np.ndarray:
        """At most `chunk_samples`. The network always sees the same peak, and no DC offset."""
        centred = (samples - samples.mean()).astype(np.float32, copy=False)
        # After zeros, any noise would look like the onset of a scream.
        padded = np.pad(centred, (self.chunk_samples - len(samples), 0), "reflect")
        scale = compute_peak_scale(centred)
        return self._network(padded / scale)[-len(samples) :, 0] * scale

    def stream(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """As many samples out as in. Chunks overlap by half and cross-fade, so none clicks."""
        half = self.hop_samples
        fade_in = np.sin(np.pi / 2 * (np.arange(half, dtype=np.float32) + 0.5) / half) ** 2
        pending = np.empty(0, np.float32)
        tail = None

        def cross_fade(track: np.ndarray) -> np.ndarray:
            if tail is not None:
                track[:half] = tail + (track[:half] - tail) * fade_in
            return track

        for block in blocks:
            pending = np.concatenate([pending, block], dtype=np.float32)
            while len(pending) >= 2 * half:
                track = cross_fade(self.chunk(pending[: 2 * half]))
                tail, pending = track[half:], pending[half:]
                yield track[:half]
        if len(pending):
            yield cross_fade(self.chunk(pending))

    def clip(self, samples: np.ndarray) -> np.ndarray:
        return np.concatenate([samples[:0], *self.stream([samples])])


def compute_peak_scale(samples: np.ndarray) -> float:
    """What to divide by so that the peak is 0.5, inside the range of the network's tanh."""
    return 2 * float(np.abs(samples).max()) + 1e-12
