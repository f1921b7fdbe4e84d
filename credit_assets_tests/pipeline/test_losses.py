from datetime import date

import pandas as pd
import pytest

from credit_assets.pipeline import loss_book
from credit_assets_tests.lenders import cli, table

pytestmark = pytest.mark.slow

MAY, JUNE = date(2025, 5, 1), date(2025, 6, 1)


def forecast(*vintages):
    rows = pd.DataFrame(vintages, columns=["vintage", "lent", "lost_so_far", "forecast"])
    rows = rows.assign(scenario="base", lower=0, upper=99, balance=1)
    return loss_book.by_vintage(rows, loss_book.totals("{}", "segment_loss"))


def test_the_history_only_grows_and_explains_the_change():
    draft, may = forecast((MAY, 1000, 0, 40)), forecast((MAY, 1000, 0, 50))
    june, history = forecast((MAY, 1000, 4, 56), (JUNE, 600, 0, 30)), None
    for rows, month in (draft, MAY), (may, MAY), (may, MAY), (june, JUNE), (draft, MAY):
        history = loss_book.extend_history(history, rows, "model", month)
    assert history["forecast"].tolist() == [40, 50, 56, 30]
    change = loss_book.change_since_last(history, june, JUNE)
    assert change.iloc[0, 4:].tolist() == pytest.approx([50, 30, -4, 6, 82])


def test_a_real_book_with_closing_dates_alone(real_project):
    folder = real_project("lendingclub-lifetime")
    cli("run", folder)
    book = table(folder, "book_loss").set_index("scenario").loc["base"]
    assert len(table(folder, "expected_losses")) == 33_627
    assert (book["lent"], book["lost_so_far"]) == pytest.approx((460_296_150, 14_039_174))
    assert book["lower"] < 14_039_174 + 30_399_043 < book["upper"]
