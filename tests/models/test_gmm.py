import numpy as np
from sklearn.mixture import GaussianMixture

from earshot.models.gmm import GmmPair, flatten


def test_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    gmms = [
        GaussianMixture(32, covariance_type="diag", random_state=0).fit(
            rng.normal(shift, rng.uniform(0.5, 3, 12), (1500, 12))
        )
        for shift in (1, -1)
    ]
    pair = GmmPair(np.stack([flatten(g.weights_, g.means_, g.covariances_) for g in gmms]))
    frames = rng.normal(0, 1, (200, 12)) * np.geomspace(0.1, 30, 200)[:, None]
    expected = gmms[0].score_samples(frames) - gmms[1].score_samples(frames)
    np.testing.assert_allclose(
        pair.compute_log_ratio(frames.astype(np.float32)), expected, 1e-3, 1e-2
    )
