from math import log

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from credit_assets.errors import InputError
from credit_assets.methods.metrics import csi, psi, stability_index
from credit_assets.methods.metrics.stability import chance_psi

HALF_TO_QUARTER = 0.25 * log(2) + 0.25 * log(1.5)


def test_an_empty_bin_is_finite():
    assert psi([1, 1, 0], [2, 0, 0]) == pytest.approx(0.5 * log(2) + 0.4999 * log(5000))


def test_no_weight_on_one_side_gives_nan():
    assert np.isnan([psi([1, 1], [0, 0]), stability_index([], [1]), stability_index([1], [])]).all()


def test_raw_samples_are_sent_to_stability_index():
    with pytest.raises(InputError, match="stability_index"):
        psi([600, 610, 620], [600, 610])


def test_weights_cut_the_bands_and_fill_them():
    assert stability_index([1, 2, 3], [1, 3], [2, 1, 1], [1, 3], bands=2) == pytest.approx(
        HALF_TO_QUARTER
    )


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_csi_counts_missing_values_as_a_bin(dtype):
    then = pd.DataFrame({"n": [1, 1, None, None], "c": ["a", "a", None, None]}).astype({"c": dtype})
    now = then.iloc[[0, 2, 2, 3]]
    assert csi(then, now).to_dict() == pytest.approx({"n": HALF_TO_QUARTER, "c": HALF_TO_QUARTER})


def test_a_constant_that_moves_is_noticed():
    assert stability_index([0, 0, 0, 0], [0, 5, 5, 5]) > 1
    assert stability_index([0, 0, 0, 0], [0, 0]) == 0


def test_chance_psi_tends_to_chi_squared():
    assert chance_psi(5000) == pytest.approx(chi2.ppf(0.999, 9) / 5000, rel=0.1)
