import numpy as np
import pandas as pd
from scipy.special import expit

from credit_assets import reject_inferrer


def test_no_band_is_sure_that_no_reject_is_bad():
    rng = np.random.default_rng(0)
    loans = pd.DataFrame({"x": rng.normal(size=3000)})
    loans["bad"] = (rng.random(3000) < expit(0.4 * loans["x"] - 1.7)).astype(int)
    inferrer = reject_inferrer("self_learning").fit(loans[:2000], loans[2000:][["x"]])
    assert inferrer.reject_bad_rate_ == 0
    assert inferrer.bad_rate_interval_.upper > loans["bad"][2000:].mean()


def test_the_teacher_finds_what_matters_in_a_wide_table():
    rng = np.random.default_rng(0)
    everyone = pd.DataFrame(rng.normal(size=(3000, 120))).add_prefix("x")
    truth = expit(everyone["x100"] - everyone["x110"] - 1.5)
    refused = everyone["x100"] + 0.5 * rng.normal(size=3000) > 0.5
    approved = everyone.assign(bad=(rng.random(3000) < truth).astype(int))[~refused]
    rows = reject_inferrer().infer(approved, everyone[refused]).query("inferred and bad == 1")
    assert np.corrcoef(rows["weight"], truth[refused])[0, 1] > 0.85
