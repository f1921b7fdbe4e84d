"""A derived feature's expression, checked and reduced to SQL that every engine reads alike."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from credit_assets.project.columns import name_key

if TYPE_CHECKING:
    from credit_assets.project.settings import Settings

# The roles that are known on the day of the application. Any other tells how it turned out.
_KNOWN_ROLES = ("date", "customer", "amount", "old_score", "knock_out", "term", "rate")

ValueKind = Literal["number", "text", "date"]


class Input(NamedTuple):
    """A column, read as one kind of value."""

    column: str
    kind: ValueKind

    @property
    def name(self) -> str:
        return f"{self.column}_as_{self.kind}"


class Formula(NamedTuple):
    """`sql` is in DuckDB's dialect, and reads each input as `t.<its name>`."""

    written: str
    sql: str
    kind: ValueKind
    inputs: tuple[Input, ...]

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        return cls(**{**saved, "inputs": tuple(Input(*each) for each in saved["inputs"])})


def formulas_of(settings: "Settings") -> dict[str, Formula]:
    """Each derived feature's formula. A mistake in one is a ValueError."""
    features, kept = settings.features, settings.kept_features
    formulas = {name: each.formula for name, each in kept.items() if each.formula}
    written = {name: each.sql for name, each in features.items() if each.sql is not None}
    if not written:
        return formulas
    roles = {role: column for role, column in settings.columns if column}
    later = [column for role, column in roles.items() if role not in _KNOWN_ROLES]
    barred = set(map(name_key, [*later, *settings.labels.dpd_columns]))
    declared = [Input(roles[role], "date") for role in ("date", "booked") if role in roles]
    for name, feature in features.items():
        if name not in written and name not in kept:
            declared.append(Input(name, "number" if feature.type == "number" else "text"))
    earlier: list[tuple[str, str]] = []
    for name, sql in written.items():
        try:
            formula = formulas[name] = _compiled(sql, tuple(declared), tuple(earlier))
            if formula.kind == "text" and features[name].type == "number":
                raise ValueError("it gives text, so the feature's `type` must be category")
            for column, _ in formula.inputs:
                if name_key(column) in barred:
                    raise ValueError(
                        f"it reads '{column}', which is the id, the decision, an outcome or "
                        "otherwise unknown when an application is scored"
                    )
                if name_key(column) in map(name_key, written):
                    raise ValueError(
                        f"it reads '{column}', which is not derived yet. List that feature "
                        "first, or give the feature a name that no column has"
                    )
        except ValueError as error:
            raise ValueError(f"features.{name}.sql: {error}") from None
        earlier.append((name_key(name), sql))
    return formulas


@cache
def _compiled(
    written: str, declared: tuple[Input, ...], earlier: tuple[tuple[str, str], ...]
) -> Formula:
    from credit_assets.project.formula_compiler import compile_formula  # sqlglot loads slowly

    by_key = {name_key(each.column): each for each in declared}
    return compile_formula(written, by_key, dict(earlier))


def plain_text(text: str) -> str:
    """Text as an expression sees it: in lower case, with single spaces and no padding."""
    return " ".join(text.lower().split())
