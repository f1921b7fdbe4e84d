"""The fields of a PMML model: the raw columns, their plain text, and the derived features."""

import xml.etree.ElementTree as ET

import sqlglot
from sqlglot import exp

from credit_assets.errors import InputError
from credit_assets.methods.scorecard.lookups import Branch, Lookup
from credit_assets.models.export.plan import Plan
from credit_assets.models.export.sql import SPACES

_TYPES = {"number": "double", "text": "string", "date": "date"}
_NUMBER_FUNCTIONS: dict[type, str] = {
    **{exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Pow: "pow", exp.Abs: "abs"},
    **{exp.Floor: "floor", exp.Sqrt: "sqrt", exp.Ln: "ln", exp.Exp: "exp"},
}
_TEXT_FUNCTIONS: dict[type, str] = {
    exp.Lower: "lowercase",
    exp.Upper: "uppercase",
    exp.Trim: "trimBlanks",
    exp.DPipe: "concat",
}
# Each comparison, and its opposite.
_COMPARISONS: dict[type, tuple[str, str]] = {
    exp.EQ: ("equal", "notEqual"),
    exp.NEQ: ("notEqual", "equal"),
    exp.LT: ("lessThan", "greaterOrEqual"),
    exp.LTE: ("lessOrEqual", "greaterThan"),
    exp.GT: ("greaterThan", "lessOrEqual"),
    exp.GTE: ("greaterOrEqual", "lessThan"),
}


def element(tag: str, /, *children: ET.Element, **attributes: object) -> ET.Element:
    made = ET.Element(tag, {name: str(value) for name, value in attributes.items()})
    made.extend(children)
    return made


def apply(function: str, *arguments: ET.Element) -> ET.Element:
    return element("Apply", *arguments, function=function)


def field(name: str) -> ET.Element:
    return element("FieldRef", field=name)


def constant(value: object, kind: str | None = None) -> ET.Element:
    made = element("Constant", dataType=kind or ("string" if isinstance(value, str) else "double"))
    made.text = str(value)
    return made


class _NotInPmmlError(Exception):
    pass


class Fields:
    """Evaluators differ on functions of missing values. So each part of a formula is a field of
    its own, and is computed only where its arguments are present."""

    def __init__(self, plan: Plan) -> None:
        self.columns: dict[str, str] = {}
        self.derived: dict[str, ET.Element] = {}
        self._parts: dict[str, str] = {}
        for each in sorted(plan.inputs, key=lambda each: each.kind != "text"):
            self.columns.setdefault(each.column, _TYPES[each.kind])
            if each.kind == "text":
                self._add_plain(each.name, field(each.column))
            else:
                self._add(each.name, _TYPES[each.kind], field(each.column))
        for each, formula in plan.derived.items():
            try:
                value = self._value(sqlglot.parse_one(formula.sql, read="duckdb"))
            except _NotInPmmlError as error:
                raise InputError(
                    f"PMML can't express the feature '{each.column}' ({formula.written}): it has "
                    f"no function for {error}. Export the model as SQL, or supply the feature "
                    "as a column and train again."
                ) from None
            if each.kind == "text":
                self._add_plain(each.name, field(self._add(None, "string", value)))
            else:
                self._add(each.name, "double", value)
        for lookup in (*plan.lookups, *plan.flags):
            if lookup.column not in self.derived:
                self.columns.setdefault(lookup.column, "double")

    def data_fields(self) -> list[ET.Element]:
        return [
            element(
                "DataField",
                *[element("Value", value="NaN", property="missing")] * (kind == "double"),
                name=name,
                dataType=kind,
                optype=_optype(kind),
            )
            for name, kind in self.columns.items()
        ]

    def read_by(self, lookup: Lookup, branch: Branch) -> str:
        """The name of the field that a branch tests."""
        name = lookup.column
        if branch.operator == "stem in":
            stem = apply("replace", field(name), constant("([^0])0+$"), constant("$1"))
            return self._add(f"{name}_stem", "string", given([field(name)], stem))
        if lookup.is_number and self.columns.get(name) == "string":
            return self._add(f"{name}_as_number", "double", field(name))
        return name

    def _add(self, name: str | None, kind: str, value: ET.Element) -> str:
        name = name or f"formula_part_{len(self.derived) + 1}"
        made = element("DerivedField", value, name=name, dataType=kind, optype=_optype(kind))
        self.derived.setdefault(name, made)
        return name

    def _add_plain(self, name: str, text: ET.Element) -> None:
        spaces = "".join(space if space > " " else repr(space)[1:-1] for space in SPACES)
        spaced = apply("replace", text, constant(f"[ {spaces}]+"), constant(" "))
        plain = apply("lowercase", apply("trimBlanks", spaced))
        # Not a comparison with "": some evaluators take an empty constant for a missing one.
        filled = apply("if", apply("matches", plain, constant(".+")), plain)
        self._add(name, "string", given([text], filled))

    def _value(self, node: exp.Expr) -> ET.Element:
        """A constant, or a reference to a field."""
        node = node.unnest()
        if isinstance(node, exp.Null):
            return element("Constant", missing="true")
        if node.is_string or node.is_number:
            return constant(node.name if node.is_string else float(node.to_py()))
        if isinstance(node, exp.Column):
            return field(node.name)
        if isinstance(node, exp.Cast):
            is_day = node.to.is_type("date")
            return constant(node.this.name, "date") if is_day else self._value(node.this)
        if (key := node.sql()) not in self._parts:
            self._parts[key] = self._add(None, *self._computed(node))
        return field(self._parts[key])

    def _computed(self, node: exp.Expr) -> tuple[str, ET.Element]:
        if isinstance(node, exp.Case | exp.Coalesce | exp.Nullif):
            return self._chosen(node)
        if isinstance(node, exp.Extract):
            raise _NotInPmmlError("a date's year, month or day")
        values = [self._value(each) for each in (node.this, node.expression) if each]
        kind, function = "double", _NUMBER_FUNCTIONS.get(type(node))
        if isinstance(node, exp.DateDiff):
            days = [apply("dateDaysSinceYear", v, constant(1960, "integer")) for v in values]
            return kind, given(values, apply("-", *days))
        if function is None:
            kind, function = "string", _TEXT_FUNCTIONS.get(type(node))
        if function is None:
            raise _NotInPmmlError(f"{node.key.upper()} as SQL means it")
        return kind, given(values, apply(function, *values))

    def _chosen(self, node: exp.Expr) -> tuple[str, ET.Element]:
        if isinstance(node, exp.Case):
            ifs = node.args["ifs"]
            choices = [(self._holds(each.this), self._value(each.args["true"])) for each in ifs]
            last = self._value(node.args.get("default") or exp.Null())
        elif isinstance(node, exp.Nullif):
            differs = self._holds(exp.NEQ(this=node.this.copy(), expression=node.expression.copy()))
            choices, last = [(differs, self._value(node.this))], self._value(exp.Null())
        else:
            *firsts, last = map(self._value, (node.this, *node.expressions))
            choices = [(apply("isNotMissing", value), value) for value in firsts]
        kinds = [self._type(value) for value in (*(value for _, value in choices), last)]
        for test, value in reversed(choices):
            last = apply("if", test, value, last)
        return next(filter(None, kinds), "double"), last

    def _type(self, value: ET.Element) -> str | None:
        return self.derived.get(value.get("field", ""), value).get("dataType")

    def _holds(self, node: exp.Expr, negated: bool = False) -> ET.Element:
        """True or false, never missing: as in SQL, neither NULL nor its negation holds."""
        node = node.unnest()
        if isinstance(node, exp.Not):
            return self._holds(node.this, not negated)
        if isinstance(node, exp.And | exp.Or):
            sides = (self._holds(each, negated) for each in (node.this, node.expression))
            return apply("and" if isinstance(node, exp.And) != negated else "or", *sides)
        if isinstance(node, exp.Is):
            return apply("isNotMissing" if negated else "isMissing", self._value(node.this))
        if type(node) not in _COMPARISONS:
            raise _NotInPmmlError(node.key.upper())
        values = [self._value(each) for each in (node.this, node.expression)]
        function = _COMPARISONS[type(node)][negated]
        if "string" in map(self._type, values) and not isinstance(node, exp.EQ | exp.NEQ):
            raise _NotInPmmlError("the order of texts")
        return given(values, apply(function, *values), constant("false", "boolean"))


def given(values: list[ET.Element], result: ET.Element, *otherwise: ET.Element) -> ET.Element:
    """The result where all the values are present."""
    for value in values:
        if value.get("dataType") is None:
            result = apply("if", apply("isNotMissing", value), result, *otherwise)
    return result


def _optype(kind: str) -> str:
    return "categorical" if kind == "string" else "continuous"
