import pytest

from credit_assets_tests.intake.lender import Lender


@pytest.fixture
def lender(tmp_path):
    return Lender(tmp_path / "lender")
