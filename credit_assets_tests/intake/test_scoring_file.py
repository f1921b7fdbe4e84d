import pytest

from credit_assets.errors import InputError
from credit_assets.intake.scoring_file import read_for_scoring

FEATURES = {"income": "number", "home": "category"}


def read(tmp_path, text, features=FEATURES):
    (tmp_path / "new.csv").write_text(text)
    return read_for_scoring(tmp_path / "new.csv", features, levels={"home": ["RENT", "1"]})


def test_own_columns_stay_text_and_features_are_typed(tmp_path):
    own, typed = read(
        tmp_path, "Title\nID;Income;HOME\n007;$1,200.50; rent\n8;NA;1.0\n9;;Boat\n10;;\n"
    )
    assert own.fillna("").to_dict("list") == {
        "ID": ["007", "8", "9", "10"],
        "Income": ["$1,200.50", "NA", "", ""],
        "HOME": [" rent", "1.0", "Boat", ""],
    }
    assert typed["income"].fillna(-1).tolist() == [1200.5, -1, -1, -1]
    assert typed["home"].astype("str").fillna("").tolist() == ["RENT", "1", "Boat", ""]


def test_no_sparse_last_row_is_taken_for_a_note(tmp_path):
    own, _ = read(tmp_path, "name,income,home,x,y\nAnn,1,OWN,1,2\nBob,,,,\n")
    assert own["name"].tolist() == ["Ann", "Bob"]
    assert len(read(tmp_path, "home\nOWN\nown boat\n", {"home": "category"})[1]) == 2
    assert read(tmp_path, "income,home\n")[1].shape == (0, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("income,home\n1,OWN\nlots,OWN\n", "line 3, column 'income': the value is not a number"),
        ("income,home\n1,OWN,x\n2,OWN\n3,OWN\n", "line 2: the row has more or fewer cells"),
        ("income,house\n1,OWN\n", "no column 'home', which the model needs"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
