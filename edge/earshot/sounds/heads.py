"""Scores that `earshot-adapt` fitted on the detector's embedding, as data in a bundle."""

from typing import NamedTuple, Self

import numpy as np

from earshot.models.bundle import Bundle


class EmbeddingSpace(NamedTuple):
    """Whitens embeddings with the statistics of everyday sounds, and scales them to unit length."""

    center: np.ndarray
    projection: np.ndarray

    @classmethod
    def load(cls, bundle: Bundle) -> Self:
        arrays = (bundle.load_array(f"embedding_{field}") for field in cls._fields)
        return cls(*(array.astype(np.float32) for array in arrays))

    def get_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays by their names in a bundle."""
        return {f"embedding_{name}": x.astype(np.float16) for name, x in self._asdict().items()}

    def project(self, embeddings: np.ndarray) -> np.ndarray:
        whitened = (embeddings - self.center) @ self.projection
        return whitened / (np.linalg.norm(whitened, axis=-1, keepdims=True) + 1e-6)


class SoundHead(NamedTuple):
    """Its score is added to the sound's detector output, if the sound has one."""

    parameters: np.ndarray  # the weights, and then the bias

    @staticmethod
    def get_array_name(sound_name: str) -> str:
        return f"head_{sound_name}"

    def compute_scores(self, directions: np.ndarray) -> np.ndarray:
        """`directions` come from `EmbeddingSpace.project`."""
        return directions @ self.parameters[:-1] + self.parameters[-1]


def load_heads(bundle: Bundle) -> dict[str, SoundHead]:
    names = {sound.name: SoundHead.get_array_name(sound.name) for sound in bundle.manifest.sounds}
    return {
        sound_name: SoundHead(bundle.load_array(array_name))
        for sound_name, array_name in names.items()
        if f"{array_name}.npy" in bundle.manifest.sha256
    }
