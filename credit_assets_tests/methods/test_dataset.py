import pandas as pd
import pytest

from credit_assets import DatasetSpec, InputError


def test_every_column_without_a_role_is_a_feature():
    spec = DatasetSpec("cost", "years", "claims", "policy", "start", "w")
    columns = ["policy", "age", "cost", "years", "claims", "start", "zip", "w"]
    assert spec.features(pd.DataFrame(columns=columns)) == spec.features(columns) == ["age", "zip"]


def test_a_misspelt_target_is_not_left_among_the_features():
    with pytest.raises(InputError, match=r"no column 'bad'\. Did you mean 'Bad'"):
        DatasetSpec(target="bad").features(["age", "Bad"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": "bad", "exposur": "years"}, "exposur"),
        ({"target": " "}, "must not be empty"),
        ({"target": "bad", "weight": "bad"}, "another role"),
        ({"exposure": "years"}, "target"),
    ],
)
def test_wrong_fields_are_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        DatasetSpec(**fields)
