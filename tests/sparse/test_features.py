"""The whole-number features against their textbook forms."""

import numpy as np
import pytest
import scipy.signal

from edgetrain.ops.feature_names import KINDS
from edgetrain.ops.features import compute_features, stored_samples

RNG = np.random.default_rng(0)
TIME = np.arange(160)
TONES = 4000 * np.sin(TIME * RNG.uniform(0.05, 3.1, (50, 1)))
SAMPLES = (TONES + RNG.normal(900, 300, TONES.shape)).astype(np.int64)


def feature(kind):
    return compute_features(SAMPLES[:, None], np.array([KINDS.index(kind)]))[:, 0]


def test_statistics_and_raw_parts():
    expected = {
        "mean": SAMPLES.mean(axis=1) * 160,
        "spread": np.abs(SAMPLES.T - SAMPLES.mean(axis=1)).mean(axis=0) * 80,
        "minimum": SAMPLES.min(axis=1),
        "maximum": SAMPLES.max(axis=1),
        "change": np.abs(np.diff(SAMPLES)).mean(axis=1) * 159 / 2,
        "raw3": SAMPLES[:, 40:60].mean(axis=1) * 20,
    }
    for kind, values in expected.items():
        np.testing.assert_allclose(feature(kind), values, rtol=1e-3, err_msg=kind)


def assert_logarithm_of(found, power):
    """Up to a constant, and the 0.09 by which straight pieces miss a base-2 logarithm."""
    assert np.ptp(np.log2(power)) > 4
    assert np.ptp(found / 256 - np.log2(power)) < 0.15


@pytest.mark.parametrize("band", [1, 2, 3, 4])
def test_bands_are_welchs(band):
    centred = SAMPLES - SAMPLES.mean(axis=1, keepdims=True)
    _, power = scipy.signal.welch(centred, nperseg=8, detrend=False)
    assert_logarithm_of(feature(f"band{band}"), power[:, band])


@pytest.mark.parametrize("octave", [1, 2, 3, 4])
def test_octaves_are_haars(octave):
    means = SAMPLES[:, : 160 >> octave + 2 << octave + 2].astype(float)
    for _ in range(octave + 1):
        means = (means[:, ::2] + means[:, 1::2]) / 2
    assert_logarithm_of(feature(f"octave{octave}"), ((means[:, ::2] - means[:, 1::2]) ** 2).sum(1))


def test_merging_adds_up_the_latest_samples():
    window = np.float32([[0, 0, 1, 10, 2, 20, 3, 30, 4, 1e9]])
    stored = stored_samples(window, np.float32([0, 0]), np.float32([1, 1]), merge=2)
    assert stored.tolist() == [[[3, 7], [30, 30 + 16383]]]
