"""A stage makes one table. Its signature is its lineage: it can read nothing but its arguments."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

from credit_assets.errors import InputError, suggestion
from credit_assets.project.settings import Settings, short_hash
from credit_assets.warehouse.sql_models import SqlModel
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Table

Group = Literal["intake", "training", "predicting", "on_demand"]
_NO_INPUTS = ("return", "previous")


@dataclass(frozen=True)
class Stage:
    """docs/maintain/architecture.md explains the options, and the arguments a stage can take."""

    name: str
    description: str
    function: Callable[..., Any]
    inputs: tuple[str, ...]
    group: Group
    optional: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    partitioned_by: Literal["month", "seed"] | None = None
    resumable: bool = False
    replaceable: bool = False
    after: tuple[str, ...] = ()
    source: Callable[..., object] | None = None
    intact: Callable[..., bool] | None = None
    adopt: Callable[[Warehouse], None] | None = None
    sql: SqlModel | None = None

    @property
    def refreshed(self) -> bool:
        """Whether `refresh` keeps it up to date. It never trains."""
        return self.group in ("intake", "predicting")

    @property
    def takes_several_months(self) -> bool:
        """A monthly stage that does not ask which month it is on. Its rows say their vintage."""
        return self.partitioned_by == "month" and not self.takes("partition")

    def takes(self, argument: str) -> bool:
        return argument in self.function.__annotations__

    def version(self, settings: Settings) -> str:
        return short_hash(settings.digest(*self.reads), self.sql and self.sql.sql)


def stage(group: Group, **options: Any) -> Callable[[Callable[..., Any]], Stage]:
    """The function's name is the table's, its docstring the description, and each `Table` an input.

    A `Table | None` is handed over only while it is up to date.
    """

    def declare(function: Callable[..., Any]) -> Stage:
        kinds = {
            name: kind for name, kind in function.__annotations__.items() if name not in _NO_INPUTS
        }
        optional = tuple(name for name, kind in kinds.items() if kind == Table | None)
        inputs = (*(name for name, kind in kinds.items() if kind is Table), *optional)
        description = inspect.getdoc(function) or ""
        return Stage(function.__name__, description, function, inputs, group, optional, **options)

    return declare


def graph_of(declared: Iterable[Stage], sql_models: Mapping[str, SqlModel]) -> dict[str, Stage]:
    """Every stage by name, each after those that it is built from, and the most urgent first."""
    stages = {each.name: each for each in declared}
    for name, model in sql_models.items():
        # DuckDB takes names that differ in case for one.
        taken = next((each for each in stages.values() if each.name.lower() == name.lower()), None)
        if taken and not (taken.replaceable and taken.name == name):
            raise InputError(f"Rename {model.path}: there already is a table called {taken.name}.")
        group: Group = "intake" if model.path.parent.name == "staging" else "predicting"
        stages[name] = Stage(name, model.description, model.run, model.refs, group, sql=model)
    for model in sql_models.values():
        for ref in model.refs:
            if ref not in stages:
                known = suggestion(ref, stages)
                raise InputError(f"{model.path}: ref('{ref}') is not a table. {known}")
    try:
        return _most_urgent_first(stages)
    except CycleError as error:
        circle = " → ".join(error.args[1])
        raise InputError(f"The SQL models refer to each other in a circle: {circle}.") from None


def _most_urgent_first(stages: dict[str, Stage]) -> dict[str, Stage]:
    """By the longest chain that waits for each, so that other work is done beside that chain.

    Intake comes before all, since its tables explain whatever then stops a run.
    """
    sources = {name: (*each.inputs, *each.after) for name, each in stages.items()}
    order = list(TopologicalSorter(sources).static_order())
    urgency = {name: len(stages) * (stages[name].group == "intake") for name in order}
    for name in reversed(order):
        for source in sources[name]:
            urgency[source] = max(urgency[source], urgency[name] + 1)
    return {name: stages[name] for name in sorted(order, key=urgency.__getitem__, reverse=True)}
