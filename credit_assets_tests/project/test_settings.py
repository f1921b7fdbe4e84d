import re

import pytest

from credit_assets.errors import InputError
from credit_assets.project.loading import parse_settings

MINIMAL = """\
vintages: {first: 2024-01, last: 2024-03}
applications:
  - files: inbox/*.csv
columns: {date: day, decision: decision, outcome: status}
features:
  income: number
labels: {bad: [1], good: [0]}
"""


def test_minimal_file_gets_the_documented_defaults():
    settings = parse_settings(MINIMAL)
    assert [str(month) for month in settings.vintages.months] == [
        "2024-01-01",
        "2024-02-01",
        "2024-03-01",
    ]
    assert (settings.split.ins_share, settings.split.seed) == (0.7, 3000)
    assert (settings.reject_inference.method, settings.balance.method) == ("auto", "none")
    assert settings.labels.names == ["bad"]


def test_listed_values_stay_as_typed():
    settings = parse_settings(MINIMAL + "decisions: {approved: [yes, 010], rejected: no}")
    assert settings.decisions.approved == ["yes", "010"]
    assert settings.decisions.rejected == ["no"]


def test_a_listed_value_beats_another_decisions_default():
    settings = parse_settings(MINIMAL + "decisions: {rejected: [declined, withdrawn]}")
    assert settings.decisions.other == []


def test_labels_are_every_pair_of_mob_and_dpd():
    text = MINIMAL.replace("{bad: [1], good: [0]}", "{mob: {M6: 6, M3: 3}, dpd: [30, 7]}")
    labels = parse_settings(text).labels
    assert labels.names == ["mob3_dpd7", "mob3_dpd30", "mob6_dpd7", "mob6_dpd30"]
    assert labels.target_label.name == "mob6_dpd30"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "splt: {}", "line 8, splt: unknown key. Did you mean 'split'?"),
        (MINIMAL + "split: {sed: 1}", "line 8, split.sed: unknown key. Did you mean 'seed'?"),
        (MINIMAL + "scorecard: {pdo: -3}", "scorecard.pdo: it must be greater than 0, not -3"),
        (MINIMAL + "features: {a: number}", "line 8: 'features' is given twice"),
        (MINIMAL + "split: {seed: [}", "line 8: not valid YAML"),
        (MINIMAL + "schedules: {timezone: Mars}", "'Mars' is not a time zone"),
        (MINIMAL.replace("date: day, ", ""), "columns.date: this key is required"),
        (MINIMAL.replace("2024-03", "March"), "vintages.last: must be a month such as 2024-01"),
        (MINIMAL.replace("income", "Status"), "'Status' is the id, the decision or an outcome"),
        (MINIMAL.replace("income", "weight"), "rename: {weight: applicant_weight}"),
        (MINIMAL.replace("good: [0]", "good: [1]"), "'1' is listed under both"),
        (MINIMAL.replace("number", "{type: number, cuts: [2, 1]}"), "`cuts` must increase"),
        ("- a list", "must hold keys"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_settings(text)


def test_a_digest_moves_only_with_its_sections():
    before, after = parse_settings(MINIMAL), parse_settings(MINIMAL + "split: {seed: 1}")
    assert before.digest("features") == after.digest("features")
    assert before.digest("split") != after.digest("split")
