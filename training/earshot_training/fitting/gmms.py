"""Fits method 4's scream and noise GMMs on enhanced audio."""

import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from tqdm import trange

from earshot.events import SCREAM
from earshot.features.spectrum import MFCCS
from earshot.models.gmm import flatten
from earshot.paper.enhancer import Enhancer
from earshot.paper.gmm_detector import SCORED_STEPS, compute_enhanced_mfcc
from earshot.sample_grid import STEP_SAMPLES
from earshot_training.mixing.mixer import Mixer
from earshot_training.mixing.sound_scene import NEGATIVE, POSITIVE, mix_scene
from earshot_training.mixing.sources import Sources
from earshot_training.recipe import Recipe

_MAX_FRAMES = 80_000


def fit_pair(scream: np.ndarray, noise: np.ndarray, components: int, seed: int) -> np.ndarray:
    """Two diagonal GMMs from a k-means start, in the flat form that `GmmPair` reads."""
    return np.stack([_fit_gmm(frames, components, seed) for frames in (scream, noise)])


def _fit_gmm(frames: np.ndarray, components: int, seed: int) -> np.ndarray:
    sample = np.random.default_rng(seed).permutation(frames.reshape(-1, MFCCS))[:_MAX_FRAMES]
    gmm = GaussianMixture(
        components, covariance_type="diag", reg_covar=1e-2, max_iter=60, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        gmm.fit(sample.astype(np.float64))
    return flatten(gmm.weights_, gmm.means_, gmm.covariances_)


def fit_method4(mixer: Mixer, enhancer: Enhancer, recipe: Recipe) -> np.ndarray:
    """`enhancer` is the quantized one, whose residue the noise GMM must model."""
    sources, scream_index = Sources(mixer, recipe), list(recipe.sounds).index(SCREAM)
    mfccs: dict[int, list[np.ndarray]] = {POSITIVE: [], NEGATIVE: []}
    for _ in trange(recipe.gmm.scenes, desc="mixing for the GMMs", disable=None):
        samples, labels = mix_scene(sources, recipe)
        # Each window is followed by `hold_steps`, during which a label outlasts its sound.
        hold_steps = recipe.sounds[SCREAM].hold_steps
        windows = sliding_window_view(labels[:, scream_index], SCORED_STEPS + hold_steps)
        for label, frames in mfccs.items():
            for first_step in mixer.rng.permutation(np.flatnonzero((windows == label).all(1)))[:3]:
                recent = samples[: (first_step + SCORED_STEPS) * STEP_SAMPLES]
                frames.append(compute_enhanced_mfcc(enhancer, recent[-enhancer.chunk_samples :]))
    scream, noise = map(np.concatenate, mfccs.values())
    return fit_pair(scream, noise, recipe.gmm.components, recipe.seed)
