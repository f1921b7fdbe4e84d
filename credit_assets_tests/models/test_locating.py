import json

import pytest

from credit_assets.errors import InputError
from credit_assets.models.locating import located
from credit_assets_tests.lenders import write_settings


@pytest.fixture
def project(tmp_path):
    """Two models, of which the first is in force and the second has a name."""
    write_settings(tmp_path)
    for model_id in ("aaa111", "bbb222"):
        (tmp_path / "models" / model_id).mkdir(parents=True)
        write_settings(tmp_path / "models" / model_id)
        (tmp_path / "models" / model_id / "model.json").touch()
    entry = {"at": "2025-01-01T00:00:00+00:00", "by": "someone"}
    logs = {
        "trainings": [{"model_id": "aaa111"}, {"model_id": "bbb222", "name": "lean"}],
        "promotions": [{"model_id": "aaa111", "reason": "first"}],
    }
    for name, log in logs.items():
        (tmp_path / "models" / f"{name}.json").write_text(json.dumps([entry | e for e in log]))
    return tmp_path


@pytest.mark.parametrize(
    ("given", "found"),
    [
        (".", "models/aaa111"),
        ("models/lean", "models/bbb222"),
        ("models/bb", "models/bbb222"),
        ("models/bbb222", "models/bbb222"),
        ("models/bbb222/model.json", "models/bbb222/model.json"),
    ],
)
def test_a_model_is_found_by_its_project_name_or_path(project, given, found):
    assert located(project / given) == project / found


def test_a_misspelt_name_gets_a_suggestion(project):
    with pytest.raises(InputError, match=r"'leen' does not name one model.*lean"):
        located(project / "models" / "leen")


def test_a_project_without_a_model_says_so(tmp_path):
    write_settings(tmp_path)
    with pytest.raises(InputError, match="has no model yet"):
        located(tmp_path)
