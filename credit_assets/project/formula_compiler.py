"""Turns a feature's `sql` into a Formula.

Only what is listed here passes, so an expression can reach no other row, no file and no clock.
Databases differ on division, rounding and nulls, so those are spelled out in terms that they share.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import reduce

import sqlglot
from sqlglot import exp

from credit_assets.methods.sql_text import identifier, literal
from credit_assets.project.columns import name_key
from credit_assets.project.formula import Formula, Input, ValueKind, plain_text

Node = exp.Expr

_ALLOWED = (
    "arithmetic, comparisons, CASE, CAST, coalesce, nullif, least, greatest, abs, round, floor, "
    "ceil, sqrt, ln, log10, exp, power, year, month, day, date_diff, year(age(later, earlier)), "
    "lower, upper, trim, left, substring, length, LIKE and ||"
)
_ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}
_COMPARISONS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_DATE_PARTS: dict[type, str] = {exp.Year: "year", exp.Month: "month", exp.Day: "day"}
_OF_ONE_NUMBER: dict[type, str] = {
    exp.Neg: "(0 - {0})",
    exp.Abs: "ABS({0})",
    exp.Floor: "FLOOR({0})",
    exp.Ceil: "(0 - FLOOR(0 - {0}))",
    exp.Sqrt: "SQRT(CASE WHEN {0} >= 0 THEN {0} END)",
    exp.Ln: "LN(CASE WHEN {0} > 0 THEN {0} END)",
    exp.Exp: "EXP(CASE WHEN ABS({0}) < 700 THEN {0} END)",
}
# Null where the power is no real number, or is beyond the range of a double.
_POWER = (
    "POWER(CASE WHEN ({0} = 0 AND {1} >= 0) OR (({0} > 0 OR {1} = FLOOR({1})) "
    "AND ABS({1} * LN(NULLIF(ABS({0}), 0))) < 700) THEN {0} END, {1})"
)
_TEXTS = (exp.DPipe, exp.Concat, exp.Lower, exp.Upper, exp.Trim, exp.Left, exp.Substring)
_CHOICES = (exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Least, exp.Greatest)
_CONDITIONS = (exp.Predicate, exp.And, exp.Or, exp.Not, exp.Boolean)
_CLOCK = {"now", "today", "current_date", "current_timestamp", "current_time", "localtimestamp"}


def compile_formula(
    written: str, declared: Mapping[str, tuple[str, ValueKind]], earlier: Mapping[str, str]
) -> Formula:
    """Both maps are by `name_key`: the columns whose spelling and kind credit.yaml gives, and the
    expressions of the derived features above this one. A mistake is a ValueError."""
    tree = _parsed(written, earlier)
    # A column's kind may show in one place only, as in `born IS NULL OR year(born) < 1900`.
    trial = _Compiler(declared)
    trial.result(tree)
    shown = {name_key(each.column): each for each in trial.inputs if each.kind != "number"}
    compiler = _Compiler({**shown, **declared})
    sql, kind = compiler.result(tree)
    if not compiler.inputs:
        raise ValueError("it reads no column. Put a name with spaces in double quotes")
    return Formula(written, sql, kind, tuple(compiler.inputs))


def _parsed(written: str, earlier: Mapping[str, str]) -> Node:
    try:
        trees = [tree for tree in sqlglot.parse(written, read="duckdb") if tree]
    except sqlglot.errors.SqlglotError:
        trees = []
    if len(trees) != 1:
        raise ValueError("it is not one SQL expression, such as `loan_amount / annual_income`")
    if trees[0].find(exp.Query, exp.Table, exp.Window, exp.AggFunc):
        raise ValueError("it reads other rows or a file. Use the application's own columns only")

    def written_out(node: Node) -> Node:
        if isinstance(node, exp.Column) and (key := name_key(node.name)) in earlier:
            above = dict(list(earlier.items())[: list(earlier).index(key)])
            return exp.paren(_parsed(earlier[key], above))
        return node

    return trees[0].transform(written_out)


class _Compiler:
    def __init__(self, declared: Mapping[str, tuple[str, ValueKind]]) -> None:
        self._declared = declared
        self._spellings = {key: name for key, (name, _) in declared.items()}
        self.inputs: dict[Input, None] = {}

    def result(self, tree: Node) -> tuple[str, ValueKind]:
        kind = self._kind([tree])
        if kind == "date":
            raise ValueError("it gives a date. Make it a number, as with date_diff('day', a, b)")
        return self._value(tree, kind), kind

    def _kind(self, nodes: Iterable[Node]) -> ValueKind:
        """The one kind that these are read as."""
        kinds = set(map(self._own_kind, nodes))
        ranked: tuple[ValueKind, ...] = ("date", "number", "text")
        return next((kind for kind in ranked if kind in kinds), "number")

    def _own_kind(self, node: Node) -> ValueKind | None:
        node = node.unnest()
        if isinstance(node, exp.Column):
            return self._declared.get(name_key(node.name), (None, None))[1]
        if isinstance(node, exp.Null):
            return None
        if isinstance(node, _CHOICES):
            options = _options(node)
            return self._kind(options) if any(map(self._own_kind, options)) else None
        if isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
            return "date"
        as_text = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEXT_TYPES)
        return "text" if as_text or node.is_string or isinstance(node, _TEXTS) else "number"

    def _value(self, node: Node, kind: ValueKind) -> str:
        node = node.unnest()
        if isinstance(node, exp.Null):
            return "NULL"
        if isinstance(node, exp.Column) and not node.table and node.name.lower() not in _CLOCK:
            wanted = Input(self._spellings.setdefault(name_key(node.name), node.name), kind)
            self.inputs[wanted] = None
            return f"t.{identifier(wanted.name)}"
        if isinstance(node, _CHOICES):
            return self._choice(node, kind)
        if kind == "date" and node.is_string:
            return f"CAST('{date.fromisoformat(node.name)}' AS DATE)"
        own = self._own_kind(node) or kind
        if own == "date" and isinstance(node, exp.Cast):
            sql = self._value(node.this, own)
        else:
            sql = self._text(node) if own == "text" else self._number(node)
        if own != kind:
            raise ValueError(f"`{node.sql('duckdb')}` is no {kind}, and one is needed there")
        return sql

    def _choice(self, node: Node, kind: ValueKind) -> str:
        values = [self._value(option, kind) for option in _options(node)]
        if isinstance(node, exp.Coalesce):
            return f"COALESCE({', '.join([*values, 'NULL'][: max(len(values), 2)])})"
        if isinstance(node, exp.Nullif):
            same = self._compared(node.this, "=", node.expression)
            return f"CASE WHEN {same} THEN NULL ELSE {values[0]} END"
        if isinstance(node, exp.Least | exp.Greatest):
            sign = "<" if isinstance(node, exp.Least) else ">"
            either = "CASE WHEN {0} " + sign + " {1} THEN {0} ELSE COALESCE({1}, {0}) END"
            return reduce(either.format, values)
        subject = node.this if isinstance(node, exp.Case) else None
        tests = [
            self._compared(subject, "=", each.this) if subject else self._condition(each.this)
            for each in node.args.get("ifs") or [node]
        ]
        whens = " ".join(f"WHEN {a} THEN {b}" for a, b in zip(tests, values, strict=False))
        return f"CASE {whens} ELSE {values[-1]} END"

    def _condition(self, node: Node) -> str:
        node = node.unnest()
        if sign := _COMPARISONS.get(type(node)):
            return self._compared(node.this, sign, node.expression)
        match node:
            case exp.And() | exp.Or():
                left, right = self._condition(node.this), self._condition(node.expression)
                return f"({left} {node.key.upper()} {right})"
            case exp.Not():
                return f"(NOT {self._condition(node.this)})"
            case exp.Boolean():
                return f"(1 = {int(node.this)})"
            case exp.Is() if isinstance(node.expression, exp.Null):
                test = f"({self._value(node.this, self._kind([node.this]))} IS NULL)"
            case exp.In() if node.expressions:
                each = (self._compared(node.this, "=", other) for other in node.expressions)
                test = f"({' OR '.join(each)})"
            case exp.Between():
                low = self._compared(node.this, ">=", node.args["low"])
                test = f"({low} AND {self._compared(node.this, '<=', node.args['high'])})"
            case exp.Like() | exp.ILike():
                test = f"({self._folded(node.this)} LIKE {self._folded(node.expression)})"
            case exp.Predicate():
                raise _refusal(node)
            case _:
                test = f"({self._value(node, 'number')} <> 0)"
        return f"(NOT {test})" if node.args.get("negate") else test

    def _compared(self, left: Node, sign: str, right: Node) -> str:
        kind = self._kind([left, right])
        if kind == "text":
            return f"({self._folded(left)} {sign} {self._folded(right)})"
        return f"({self._value(left, kind)} {sign} {self._value(right, kind)})"

    def _folded(self, node: Node) -> str:
        if node.is_string:
            return literal(plain_text(node.name))
        text = self._value(node, "text")
        return text if isinstance(node, exp.Column) else f"LOWER({text})"

    def _text(self, node: Node) -> str:
        if node.is_string:
            return literal(node.name)
        if isinstance(node, exp.Concat):  # unlike ||, it skips nulls
            parts = (f"COALESCE({self._value(each, 'text')}, '')" for each in node.expressions)
            return f"({' || '.join(parts)})"
        text = self._value(node.this, "text")
        match node:
            case exp.Cast():
                return text
            case exp.DPipe():
                return f"({text} || {self._value(node.expression, 'text')})"
            case exp.Lower() | exp.Upper() | exp.Trim() if not any(_others(node)):
                return f"{node.key.upper()}({text})"
            case exp.Left():
                return f"SUBSTRING({text}, 1, {_whole(node.expression, 1)})"
            case exp.Substring():
                length = _whole(node.args.get("length") or exp.Literal.number(4000), 1)
                return f"SUBSTRING({text}, {_whole(node.args.get('start'), 1)}, {length})"
        raise _refusal(node)

    def _number(self, node: Node) -> str:
        def operands() -> list[str]:
            return [self._value(each, "number") for each in (node.this, node.expression) if each]

        if node.is_number:
            return _double(float(node.to_py()))
        if isinstance(node, _CONDITIONS):
            test = self._condition(node)
            return f"CASE WHEN {test} THEN {_double(1)} WHEN NOT {test} THEN {_double(0)} END"
        if of_dates := self._of_dates(node):
            return of_dates
        if sign := _ARITHMETIC.get(type(node)):
            return f"({f' {sign} '.join(operands())})"
        if (template := _OF_ONE_NUMBER.get(type(node))) and not any(_others(node)):
            return template.format(*operands())
        match node:
            case exp.Div():
                return _divided(*operands())
            case exp.IntDiv():
                return _towards_zero(_divided(*operands()))
            case exp.Mod():
                number, divisor = operands()
                return f"({number} - {divisor} * {_towards_zero(_divided(number, divisor))})"
            case exp.Pow():
                return _POWER.format(*operands())
            case exp.Log():
                logs = [_OF_ONE_NUMBER[exp.Ln].format(each) for each in operands()]
                return _divided(logs[-1], logs[0] if node.expression else f"LN({_double(10)})")
            case exp.Round():
                digits = _whole(node.args.get("decimals") or exp.Literal.number(0), -15)
                return _rounded(operands()[0], digits)
            case exp.Cast() if node.to.is_type(*exp.DataType.INTEGER_TYPES):
                return _rounded(operands()[0], 0)
            case exp.Cast() if node.to.is_type(*exp.DataType.REAL_TYPES):
                return operands()[0]
            case exp.Length():
                return _double(f"LENGTH({self._value(node.this, 'text')})")
        raise _refusal(node)

    def _of_dates(self, node: Node) -> str | None:
        """A number made from dates, if that is what the node is."""
        name, arguments = _call(node)
        if isinstance(node, exp.Sub) and self._kind([node.this, node.expression]) == "date":
            return self._between("day", node.expression, node.this)
        if isinstance(node, exp.DateDiff):
            return self._between(_unit(node.args.get("unit"), node), node.expression, node.this)
        if name in ("date_sub", "datesub") and len(arguments) == 3:
            return self._complete(_unit(arguments[0], node), *arguments[1:])
        if name in ("date_part", "datepart") and len(arguments) == 2:
            unit, of = _unit(arguments[0], node), arguments[1]
        elif isinstance(node, exp.Extract):
            unit, of = _unit(node.this, node), node.expression
        elif type(node) in _DATE_PARTS:
            unit, of = _DATE_PARTS[type(node)], node.this
        else:
            return None
        name, arguments = _call(of)
        if (name, len(arguments), unit) == ("age", 2, "year"):
            return self._complete(unit, *reversed(arguments))
        return self._part(unit, of)

    def _part(self, unit: str, of: Node) -> str:
        return _double(f"EXTRACT({unit.upper()} FROM CAST({self._value(of, 'date')} AS DATE))")

    def _between(self, unit: str, start: Node, end: Node) -> str:
        """How many days, months or years begin after `start` and by `end`."""
        if unit == "day":
            dates = ", ".join(self._value(each, "date") for each in (start, end))
            return _double(f"DATE_DIFF('day', {dates})")
        passed = f"({self._part(unit, end)} - {self._part(unit, start)})"
        return (
            passed if unit == "year" else f"(12 * {self._between('year', start, end)} + {passed})"
        )

    def _complete(self, unit: str, start: Node, end: Node) -> str:
        """Whole months or years, as an age is counted."""
        if unit == "day":
            return self._between(unit, start, end)
        days = f"({self._part('day', end)} - {self._part('day', start)})"
        months = f"({self._between('month', start, end)} + {days} / 32)"
        return _towards_zero(months if unit == "month" else f"({months} / 12)")


def _options(node: Node) -> list[Node]:
    """The values that a choice is made among. For CASE, the last is the default."""
    if isinstance(node, exp.Case | exp.If):
        default = node.args.get("default") or node.args.get("false") or exp.Null()
        return [*(each.args["true"] for each in node.args.get("ifs") or [node]), default]
    return [each for each in (node.this, node.expression, *node.expressions) if each]


def _others(node: Node) -> list[object]:
    return [value for key, value in node.args.items() if key != "this"]


def _call(node: Node) -> tuple[str, Sequence[Node]]:
    return (node.name.lower(), node.expressions) if isinstance(node, exp.Anonymous) else ("", [])


def _unit(named: Node | None, within: Node) -> str:
    unit = named.name.lower().removesuffix("s") if named else ""
    if unit not in _DATE_PARTS.values():
        raise ValueError(f"`{within.sql('duckdb')}` must count in 'day', 'month' or 'year'")
    return unit


def _whole(node: Node | None, least: int) -> int:
    if node is None or not node.is_int or not least <= int(node.to_py()) <= 4000:
        raise ValueError(f"`{node}` must be a whole number from {least}, written out")
    return int(node.to_py())


def _double(value: object) -> str:
    return f"CAST({value} AS DOUBLE)"


def _divided(number: str, divisor: str) -> str:
    return f"({number} / NULLIF({divisor}, 0))"


def _towards_zero(number: str, plus: str = "") -> str:
    below, above = f"0 - FLOOR(0 - {number}{plus})", f"FLOOR({number}{plus})"
    return f"CASE WHEN {number} < 0 THEN {below} ELSE {above} END"


def _rounded(number: str, digits: int) -> str:
    """Halves go away from zero."""
    if not digits:
        return _towards_zero(number, " + 0.5")
    scale = _double(10.0 ** min(abs(digits), 15))
    there, back = ("*", "/") if digits > 0 else ("/", "*")
    return f"({_rounded(f'({number} {there} {scale})', 0)} {back} {scale})"


def _refusal(node: Node) -> ValueError:
    text = node.sql("duckdb")
    name, arguments = _call(node)
    if (name, len(arguments)) == ("age", 1) or text.lower().removesuffix("()") in _CLOCK:
        return ValueError(
            f"`{text}` reads the clock, so a score would change from day to day. Count from the "
            "application's date instead"
        )
    return ValueError(f"`{text}` is not allowed. Use the application's columns with {_ALLOWED}")
