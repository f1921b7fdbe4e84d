"""The portable SQL in each database's dialect: sqlglot's translation, and what that leaves out."""

import re
from typing import NamedTuple

import sqlglot
from sqlglot import exp


class Dialect(NamedTuple):
    name: str  # sqlglot's
    text: str | None = None  # a cast to text that compares letter for letter
    has_float32: bool = True
    prints_doubles_whole: bool = True
    has_booleans: bool = True
    merges_steps: bool = True
    upper_case: bool = False


DIALECTS = {
    "duckdb": Dialect("duckdb", merges_steps=False),
    "sqlite": Dialect("sqlite", has_float32=False),
    "postgres": Dialect("postgres"),
    "mysql": Dialect("mysql", "CAST(x AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin"),
    "sqlserver": Dialect(
        "tsql",
        "CAST(x AS NVARCHAR(4000)) COLLATE Latin1_General_BIN2",
        prints_doubles_whole=False,
        has_booleans=False,
    ),
    "oracle": Dialect(
        "oracle", "TO_CHAR(x)", prints_doubles_whole=False, has_booleans=False, upper_case=True
    ),
    "snowflake": Dialect("snowflake", has_float32=False, merges_steps=False, upper_case=True),
    "bigquery": Dialect("bigquery", has_float32=False, merges_steps=False),
    "spark": Dialect("spark", merges_steps=False),
}


def translated(sql: str, kind: str) -> str:
    dialect, tree = DIALECTS[kind], sqlglot.parse_one(sql, read="duckdb")
    for node in reversed(list(tree.walk())):  # children before their parents
        if (changed := _changed(node, dialect)) is not node:
            node.replace(changed)
    return tree.sql(dialect.name, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE)


def _changed(node: exp.Expr, dialect: Dialect) -> exp.Expr | None:
    name = dialect.name
    match node:
        case exp.Limit() | exp.Offset() if not dialect.merges_steps:
            return None
        case exp.EQ(this=exp.Typeof()) if name != "duckdb":
            # Whether a formula's input is read by way of text, which undoes a float32's error.
            return _truth(dialect.has_float32 and dialect.prints_doubles_whole)
        case exp.And(expression=exp.NEQ(this=exp.Typeof())):
            return node.this if dialect.has_float32 else _truth(False)
        case exp.If() if node.this == _truth(False) and node.index:
            return None
        case exp.And(expression=exp.GT(this=exp.Neg())) if name == "bigquery":
            return exp.IsNan(this=node.this.this.copy())
        case exp.Cast() if dialect.text and node.to.is_type("text", "varchar"):
            cast = sqlglot.parse_one(dialect.text, read=name)
            next(each for each in cast.find_all(exp.Column) if each.name == "x").replace(node.this)
            return exp.paren(cast, copy=False) if isinstance(cast, exp.Collate) else cast
        case exp.Cast() if name == "oracle" and node.to.is_type("double"):
            return exp.Anonymous(this="TO_BINARY_DOUBLE", expressions=[node.this])
        case exp.DateDiff() if name == "oracle":
            return exp.Sub(this=_day(node.this), expression=_day(node.expression))
        case exp.Literal() if node.is_string and node.name in ("\t", "\n", "\r"):
            code = exp.Literal.number(ord(node.name))
            return node if name == "mysql" else exp.Chr(expressions=[code])
        case exp.Literal() if node.is_string and name == "tsql" and not node.name.isascii():
            return exp.National(this=node.name)
        case exp.Alias() if node.alias.lower() == "unseen" and not dialect.has_booleans:
            node.set("this", exp.case().when(node.this, "1").else_("0"))
        case exp.Identifier() if dialect.upper_case and re.fullmatch(r"\w+", node.name, re.ASCII):
            node.set("this", node.name.upper())
    return node


def _day(moment: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this="TRUNC", expressions=[moment])


def _truth(holds: bool) -> exp.Expr:
    return exp.condition(f"1 = {int(holds)}")
