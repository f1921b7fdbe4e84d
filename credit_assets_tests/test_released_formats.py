"""What a release stored opens in every later one. The models are the simulated lender's."""

from pathlib import Path

import pandas as pd
import pytest

from credit_assets_tests.lenders import cli

RELEASES = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_released_model_still_gives_the_results_it_was_deployed_with(release, tmp_path):
    cases, output = release / "boundary_cases.csv", tmp_path / "scored.csv"
    assert cli("score", release, cases, "-o", output) == 0
    results = ["points", "pd", "reason_1", "reason_2", "reason_3", "reason_4", "unseen"]
    pd.testing.assert_frame_equal(pd.read_csv(output)[results], pd.read_csv(cases)[results])
