from datetime import date

import pytest

from credit_assets.errors import InputError
from credit_assets.pipeline.samples import assign_samples
from credit_assets.project.folder import Project
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import to_frame
from credit_assets_tests.lenders import applications, cli, write_lender, write_settings


def assigned(folder, **changes):
    write_settings(folder, **changes)
    warehouse = Warehouse(Project.load(folder))
    names = ("approved_applications", "rejected_applications", "loan_outcomes")
    tables = [warehouse[name] for name in names]
    return to_frame(assign_samples(*tables, warehouse.project.settings, date(2024, 6, 1)).rows)


def samples_by_month(rows):
    return [set(group) for _, group in rows["sample"].groupby(rows.vintage)]


def test_the_latest_mature_vintages_are_oot_and_younger_ones_recent(trained):
    drawn = {"ins", "oos"}
    assert samples_by_month(assigned(trained, split={"oot_vintages": 2, "from": "2024-02"})) == [
        *({"excluded"}, drawn, drawn, {"oot"}, {"oot"}, {"recent"})
    ]


def test_by_default_oot_is_the_fewest_vintages_that_hold_a_fifth(trained):
    mature = applications().query("decision == 'approved' and status != 'open'")
    rows = assigned(trained)
    first_oot = f"{rows.vintage[rows['sample'] == 'oot'].min():%Y-%m}-15"
    share = mature.sampling_weight / mature.sampling_weight.sum()
    assert share[mature.day > first_oot].sum() < 0.2 <= share[mature.day >= first_oot].sum()


def test_too_many_oot_vintages_are_refused(trained):
    with pytest.raises(InputError, match=r"split\.oot_vintages: 5 leaves nothing"):
        assigned(trained, split={"oot_vintages": 5})


def test_nobody_moves_between_ins_and_oos_and_the_excluded_stay_out(trained):
    before = assigned(trained).set_index("application_id")["sample"]
    rows = applications()[::2].assign(fraud=lambda rows: (rows.index % 10 == 0).astype(int))
    assert cli("refresh", write_lender(trained, rows, exclude={"fraud": [1]})) == 0
    after = assigned(trained, exclude={"fraud": [1]}).set_index("application_id")["sample"]
    assert set(after.index[after == "excluded"]) == set(rows.id[rows.fraud == 1])
    drawn = after.index[after.isin(["ins", "oos"]) & before[after.index].isin(["ins", "oos"])]
    assert len(drawn) > 500
    assert after[drawn].equals(before[drawn])
