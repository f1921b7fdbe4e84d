"""Stages are drafted side by side, in the order of their inputs, and stop when told."""

import threading
import time

import pandas as pd
import pytest

from credit_assets.engine.ahead import Order, building_ahead
from credit_assets.engine.freshness import Freshness
from credit_assets.engine.run import open_run
from credit_assets.engine.stage import graph_of, stage
from credit_assets.errors import InputError
from credit_assets.pipeline import STAGES
from credit_assets.project.folder import Project
from credit_assets.warehouse.table import Table
from credit_assets_tests.lenders import write_lender

WHOLE = Order([None], False, {})


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project.load(write_lender(tmp_path_factory.mktemp("ahead")))


def build_all(project, *functions):
    """As the steps of a run do, one after the other."""
    with open_run(project, STAGES, print) as run:
        run.stages = graph_of(map(stage("intake"), functions), {})
        run.versions = dict.fromkeys(run.stages, "1")
        with building_ahead(run, dict.fromkeys(run.stages, WHOLE)) as ahead:
            for name in run.stages:
                for draft in ahead.drafts(name, WHOLE, Freshness(run)):
                    draft.commit()
                ahead.stored(name)
        return run.warehouse


def test_two_stages_work_at_once_and_a_third_waits_for_both(project):
    meeting = threading.Barrier(2, timeout=30)

    def left():
        meeting.wait()
        return pd.DataFrame({"x": [2]})

    def right():
        meeting.wait()
        return pd.DataFrame({"x": [5]})

    def total(left: Table, right: Table):
        return left.frame() + right.frame()

    assert build_all(project, left, right, total)["total"].frame()["x"].tolist() == [7]


def test_a_failure_stops_the_other_work_and_leaves_nothing_of_it(project):
    begun, finished = threading.Event(), []

    def failing():
        begun.wait(30)
        raise InputError("wrong")

    def drafted():
        return pd.DataFrame({"x": [1]})

    def endless():
        begun.set()
        for _ in range(3000):
            time.sleep(0.01)
        finished.append(True)

    with pytest.raises(InputError, match="wrong"):
        build_all(project, failing, drafted, endless)
    assert not finished
    assert not list((project.warehouse / "drafted").iterdir())


def test_the_longest_chain_comes_first_but_after_intake():
    def aside(): ...
    def first(): ...
    def second(first: Table): ...
    def third(second: Table): ...
    def taken_in(): ...

    stages = [*map(stage("predicting"), (aside, first, second, third)), stage("intake")(taken_in)]
    assert list(graph_of(stages, {}))[:3] == ["taken_in", "first", "second"]
