import pandas as pd
import pytest
from scipy.stats import beta

from credit_assets import InputError, grade_table


def test_each_grade_has_its_share_pd_and_jeffreys_test():
    applicants = pd.DataFrame(
        {"points": [590, 589, 570, 100], "pd": [0.01, 0.02, 0.05, 0.5], "weight": [4, 2, 1, 3]}
    )
    loans = pd.DataFrame({"points": 575, "pd": 0.03, "bad": [1] * 12 + [0] * 188})
    table = grade_table({"B": 570, "A": 590}, applicants, loans)
    assert table["grade"].tolist() == ["A", "B", "Below B"]
    assert table["share"].tolist() == pytest.approx([0.4, 0.3, 0.3])
    assert table["pd"].tolist() == pytest.approx([0.01, 0.03, 0.5])
    assert table["loans"].tolist() == [0, 200, 0]
    assert table["p_value"][1] == pytest.approx(beta.cdf(0.03, 12.5, 188.5))
    with pytest.raises(InputError, match="own lowest points"):
        grade_table({"A": 1, "B": 1}, applicants, loans)
    with pytest.raises(InputError, match="must be a probability"):
        grade_table({"A": 1}, applicants.assign(pd=5), loans)
