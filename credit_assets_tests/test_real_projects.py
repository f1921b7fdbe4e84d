"""The public projects run as they stand, and give their publishers' counts."""

import pytest

from credit_assets_tests.lenders import cli, query

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "approved", "rejected", "bads", "labels"),
    [
        ("lendingclub-2016", 5000, 5000, 1099, 1),
        ("auto-loans", 5837, 4233, 1196, 1),
        ("lendingclub-2007", 39786, 2749, 5670, 1),
        ("card-accounts", 36457, 0, 3035, 6),
    ],
)
def test_every_application_is_counted_and_scored(
    real_project, name, approved, rejected, bads, labels
):
    folder = real_project(name)
    assert cli("run", folder) == 0
    counts = query(
        folder,
        """SELECT
            (SELECT count(*) FROM approved_applications),
            (SELECT count(*) FROM rejected_applications),
            (SELECT sum(bad) FROM training_set WHERE NOT inferred),
            (SELECT count(DISTINCT application_id) FROM scores WHERE pd > 0 AND pd < 1),
            (SELECT count(*) FROM overdue_predictions WHERE predicted_rate BETWEEN 0 AND 1)""",
    )
    everyone = approved + rejected
    assert counts.iloc[0].tolist() == [approved, rejected, bads, everyone, everyone * labels]
