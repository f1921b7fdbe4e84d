import pytest

from credit_assets.project.folder import Project
from credit_assets.warehouse.store import Warehouse


def warehouse_of(folder):
    return Warehouse(Project.load(folder))


@pytest.fixture(scope="package")
def lender(tmp_path_factory):
    """A simulated lender with arrears, run at two `as_of` dates."""
    from credit_assets.project.simulation import write_project
    from credit_assets_tests.lenders import cli

    folder = tmp_path_factory.mktemp("lender")
    write_project(folder, 6000, compress=False)
    assert cli("run", folder) == 0
    for file in (folder / "held_back").iterdir():
        file.rename(folder / "inbox" / file.name)
    assert cli("refresh", folder) == 0
    return folder
