import pytest

from credit_assets_tests.lenders import SETTINGS


@pytest.fixture(scope="session", autouse=True)
def rare_schedules():
    """Or a test that happened to run at six in the morning would meet a run of the schedule's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SETTINGS, "schedules", dict.fromkeys(["refresh", "retrain"], "7 3 25 12 *"))
        yield
