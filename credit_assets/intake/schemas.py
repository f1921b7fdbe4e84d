"""The pandera schemas of the approved and the rejected applications, built from credit.yaml."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.errors import InputError
from credit_assets.intake.tables import application_schema
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings

if TYPE_CHECKING:
    from pandera.pandas import DataFrameSchema

Decision = Literal["approved", "rejected"]
_NEVER_NULL = (
    *(c.ID, c.VINTAGE, c.DECISION, c.DATE, c.SPLIT_KEY, c.SAMPLING_WEIGHT),
    *(c.RANDOM_APPROVAL, c.KNOCK_OUT, c.EXCLUDED),
)


class _Rule(NamedTuple):
    """What a column must be. It is hashable, so that each schema is built once."""

    name: str
    type: pa.DataType
    allowed: tuple[str, ...] | None = None
    low: float | None = None
    high: float | None = None
    special: tuple[float, ...] = ()

    @property
    def checks(self) -> dict[str, Callable[[pa.ChunkedArray], bool]]:
        """By their wording. They run in Arrow, and so take microseconds."""
        but = f", or one of {', '.join(f'{code:g}' for code in self.special)}" * bool(self.special)
        checks: dict[str, Callable[[pa.ChunkedArray], bool]] = {}
        if self.name == c.ID:
            checks["unique"] = _is_unique
        if self.allowed is not None:
            wording = f"one of {', '.join(self.allowed)}" if self.allowed else "empty"
            checks[wording] = lambda values: (
                {*values.unique().to_pylist()} <= {None, *(self.allowed or ())}
            )
        if self.low is not None:
            checks[f"at least {self.low:g}{but}"] = lambda v: self._only_special(
                v, pc.less(v, self.low)
            )
        if self.high is not None:
            checks[f"at most {self.high:g}{but}"] = lambda v: self._only_special(
                v, pc.greater(v, self.high)
            )
        return checks

    def _only_special(self, values: pa.ChunkedArray, beyond: pa.ChunkedArray) -> bool:
        return set(values.filter(beyond).unique().to_pylist()) <= set(self.special)


def split_decision(rows: pa.Table, decision: Decision, settings: Settings) -> pa.Table:
    """One decision's rows of a vintage, once they have passed its schema."""
    import pandas as pd
    from pandera.errors import SchemaError, SchemaErrors

    chosen = rows.filter(pc.equal(rows[c.DECISION], decision))
    columns = zip(chosen.column_names, chosen.columns, strict=True)
    frame = pd.DataFrame(
        {name: pd.arrays.ArrowExtensionArray(v) for name, v in columns}, copy=False
    )
    try:
        _schema(_rules(settings, decision)).validate(frame, inplace=True)
    except (SchemaError, SchemaErrors) as error:
        # pandera's own message quotes the values that failed.
        first = error.schema_errors[0] if isinstance(error, SchemaErrors) else error
        rule = getattr(first.check, "error", None) or first.check
        problem = f"column '{first.column_name or first.schema.name}' fails the check `{rule}`"
        raise InputError(
            f"The {decision} applications don't fit credit.yaml: {problem}. "
            "Rebuild raw_applications with `credit-assets refresh`."
        ) from None
    return chosen


def describe(settings: Settings, decision: Decision) -> list[dict[str, str]]:
    """A row for each column: its type, and what is checked."""
    return [
        {
            "column": rule.name,
            "type": str(rule.type),
            "checks": "; ".join(["never null"] * (rule.name in _NEVER_NULL) + list(rule.checks)),
        }
        for rule in _rules(settings, decision)
    ]


def _rules(settings: Settings, decision: Decision) -> tuple[_Rule, ...]:
    rules = {field.name: _Rule(field.name, field.type) for field in application_schema(settings)}
    changes: dict[str, dict] = {
        c.DECISION: {"allowed": (decision,)},
        c.OUTCOME: {"allowed": ("bad", "good", "sold") if decision == "approved" else ()},
        c.SAMPLING_WEIGHT: {"low": 0.0},
        **{c.dpd_at(mob): {"low": 0.0} for mob in settings.labels.dpd_columns.values()},
        **{
            name: {"low": feature.min, "high": feature.max, "special": tuple(feature.special)}
            for name, feature in settings.features.items()
        },
    }
    return tuple(rule._replace(**changes.get(name, {})) for name, rule in rules.items())


@lru_cache(maxsize=8)
def _schema(rules: tuple[_Rule, ...]) -> "DataFrameSchema":
    import pandas as pd
    import pandera.pandas as pandera

    def check(wording: str, holds: Callable[[pa.ChunkedArray], bool]) -> pandera.Check:
        return pandera.Check(lambda column: holds(pa.array(column)), error=wording, ignore_na=False)

    return pandera.DataFrameSchema(
        {
            rule.name: pandera.Column(
                pd.ArrowDtype(rule.type),
                [check(*each) for each in rule.checks.items()],
                nullable=rule.name not in _NEVER_NULL,
            )
            for rule in rules
        },
        strict=True,
    )


def _is_unique(ids: pa.ChunkedArray) -> bool:
    """Ids are stored in order, and comparing neighbours is far quicker than hashing."""
    ascending = pc.all(pc.less(ids[:-1], ids[1:]), min_count=0).as_py()
    return ascending or len(ids.unique()) == len(ids)
