"""A scream GMM against a noise GMM, scored with one matrix product."""

import numpy as np


def flatten(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """One diagonal GMM as it is stored: a row a component, of weight, means and variances."""
    return np.column_stack([weights, means, variances]).astype(np.float32)


class GmmPair:
    """`flat` is the scream model stacked on the noise model, each as `flatten` gives it."""

    def __init__(self, flat: np.ndarray) -> None:
        rows = flat.reshape(-1, flat.shape[-1]).astype(np.float64)
        means, variances = np.split(rows[:, 1:], 2, axis=1)
        constant = np.log(rows[:, 0]) - 0.5 * np.sum(
            means**2 / variances + np.log(2 * np.pi * variances), axis=1
        )
        self._constant = constant.reshape(2, -1, 1).astype(np.float32)
        self._terms = np.hstack([means / variances, -0.5 / variances]).astype(np.float32)

    def compute_log_ratio(self, mfcc: np.ndarray) -> np.ndarray:
        """LL_scream − LL_noise for each frame of (..., frames, coefficients)."""
        terms = np.concatenate([mfcc, mfcc * mfcc], axis=-1)
        terms = terms.reshape(-1, *terms.shape[-2:])
        # Components first, because NumPy reduces long rows far faster than many short ones.
        joint = np.empty((len(self._terms), *terms.shape[:2]), terms.dtype)
        np.matmul(self._terms, terms.swapaxes(1, 2), out=joint.swapaxes(0, 1))
        joint = joint.reshape(*self._constant.shape[:2], -1)
        joint += self._constant
        peak = np.maximum.reduce(joint, axis=1)
        joint -= peak[:, None]
        likelihood = np.log(np.add.reduce(np.exp(joint, out=joint), axis=1)) + peak
        return (likelihood[0] - likelihood[1]).reshape(mfcc.shape[:-1])
