import pytest
from pydantic import ValidationError

from credit_assets_tests.models.export.models import settings_with


def formula(sql, **others):
    features = others | {"made": {"type": "number", "sql": sql}}
    return settings_with(features, booked="booked_on").formulas["made"]


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("status = 'paid'", "reads 'status', which is the id, the decision, an outcome"),
        ('length("DECISION")', "reads 'DECISION'"),
        ("booked_on - day", "reads 'booked_on'"),
        ("amount / avg(amount) over ()", "other rows"),
        ("sum(amount)", "other rows"),
        ("amount in (select 1)", "other rows"),
        ("(select max(x) from 'other.csv')", "other rows or a file"),
        ("length(read_text('other.csv'))", "is not allowed"),
        ("current_date - born", "reads the clock"),
        ("year(now()) - year(born)", "reads the clock"),
        ("date_diff('day', born, today())", "reads the clock"),
        ("year(age(born))", "reads the clock"),
        ("amount * random()", "is not allowed"),
        ("other.amount", "is not allowed"),
        ("amount; select 1", "not one SQL expression"),
        ("amount /", "not one SQL expression"),
        ("1 + 1", "reads no column"),
        ("made * 2", "not derived yet"),
        ("left(postcode, 2)", "must be category"),
        ("cast(born as date)", "gives a date"),
        ("date_diff('hour', born, day)", "'day', 'month' or 'year'"),
        ("'loan amount' / 2", "is no number"),
    ],
)
def test_what_is_refused(sql, said):
    with pytest.raises(ValidationError, match=rf"features\.made\.sql: .*{said}"):
        formula(sql)


def test_a_columns_kind_follows_from_its_use_and_its_spelling_from_credit_yaml():
    found = formula(
        "if(born is null or job = 'x', DAY - born, year(born) / Net_Income)",
        **{"net income": "number"},
    )
    assert dict(found.inputs) == {
        "born": "date",
        "job": "text",
        "day": "date",
        "net income": "number",
    }


def test_a_formula_may_build_on_one_above_it():
    found = formula("2 / spare", spare={"type": "number", "sql": "income - rent"})
    assert found.sql == formula("2 / (income - rent)").sql


def test_two_features_cannot_share_a_reason():
    features = {"a": {"type": "number", "reason": "B"}, "b": "number"}
    with pytest.raises(ValidationError, match="'a' and 'b' have the same `reason`"):
        settings_with(features)
