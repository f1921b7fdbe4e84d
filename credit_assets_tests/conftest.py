import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """Public data that may not be redistributed, and so lies beside the checkout."""
    if not REAL_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "the real data sets are not at ../shared/data"
        )
    return REAL_DATA


@pytest.fixture
def real_project(real_data, tmp_path):
    """Makes a writable copy of a real project, by name."""

    def copy(name):
        folder = shutil.copytree(real_data / name, tmp_path / name, copy_function=shutil.copyfile)
        for path in (folder, folder / "inbox"):
            path.chmod(0o755)
        return folder

    return copy


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The small lender after one `run`. Shared between tests, so only read it."""
    from credit_assets_tests.lenders import run_lender

    return run_lender(tmp_path_factory.mktemp("finished"))


@pytest.fixture
def trained(finished, tmp_path):
    """A copy of the finished project, to change at will."""
    return shutil.copytree(finished, tmp_path / "trained")
