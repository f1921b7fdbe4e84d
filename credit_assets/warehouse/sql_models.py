"""The SQL models in dbt_like_sql/: Jinja templates whose `ref()` calls give the lineage."""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import pyarrow as pa
import pyarrow.parquet as pq

from credit_assets.errors import InputError
from credit_assets.methods.sql_text import identifier, literal
from credit_assets.project.columns import ID, VINTAGE
from credit_assets.project.database import connect
from credit_assets.project.folder import Project
from credit_assets.warehouse.keys import matched
from credit_assets.warehouse.table import Staged, Table, write_rows
from credit_assets.warehouse.vintages import update_vintages, vintage_stamps

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

FOLDER = "dbt_like_sql"
# The types that Arrow stores as DuckDB itself would.
_KEEPABLE = re.compile(r"boolean|u?(tiny|small|big)int|u?integer|float|double|decimal|varchar|date")


class _NotKeepableError(Exception):
    """Rows kept by vintage would not equal the whole query's, so the model is built whole."""


@dataclass(frozen=True)
class SqlModel:
    path: Path
    sql: str
    refs: tuple[str, ...]
    by_vintage: bool = False
    required_columns: Sequence[str] = ()
    one_row_per: str | None = None
    supplied_columns: Sequence[tuple[str, str]] = ()  # each name, and its SQL

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def description(self) -> str:
        """The comment at the top of the file."""
        comment = takewhile(lambda line: line.startswith("--"), self.sql.splitlines())
        return " ".join(line.removeprefix("--").strip() for line in comment)

    def run(
        self, tables: dict[str, Table], previous: Table, as_of: date, project: Project
    ) -> Callable[[Path], None]:
        """What writes the model's rows. The query sees `tables` and `getvariable('as_of')` only."""

        def rows_of(months: list[str]) -> pa.Table:
            with self._query(tables, as_of, project, months) as rows:
                made = _keepable(rows).to_arrow_table()
            if VINTAGE not in made.column_names or made[VINTAGE].null_count:
                raise InputError(f"{self.path} says by_vintage(), so each row needs a {VINTAGE}.")
            if not set(map(str, made[VINTAGE].unique().to_pylist())) <= set(months):
                raise _NotKeepableError
            return made

        def changed_only() -> Staged | None:
            if self.by_vintage and any(map(vintage_stamps, tables.values())):
                dated = self.supplied_columns or "getvariable" in self.sql.lower()
                version = (self.sql, dated and as_of)
                with suppress(_NotKeepableError):
                    return update_vintages(previous, list(tables.values()), version, rows_of)
            return None

        def write(target: Path) -> None:
            if staged := changed_only():
                write_rows(staged.rows, staged.notes, target)
            else:
                with self._query(tables, as_of, project) as rows:
                    rows.write_parquet(str(target), use_tmp_file=False)
            self._check_contract(target, tables)

        return write

    @contextmanager
    def _query(
        self, tables: dict[str, Table], as_of: date, project: Project, months: Sequence[str] = ()
    ) -> Iterator["DuckDBPyRelation"]:
        """With `months`, it sees just those of each table that is built by vintage."""
        import duckdb

        with connect(spill=project.state / "spill") as connection:
            for name, table in tables.items():
                narrowed = months and vintage_stamps(table)
                paths = [path for path in table.paths() if narrowed and path.stem in months]
                files = [glob.escape(str(path)) for path in paths or table.paths()]
                rows = connection.read_parquet(files, union_by_name=True, hive_partitioning=False)
                if narrowed and not paths:
                    rows = rows.filter(f"{VINTAGE} in ({', '.join(map(literal, months))})")
                rows.create_view(name)
            connection.execute("SET VARIABLE as_of = ?", [as_of])
            try:
                yield self._rows(connection)
            except (duckdb.ProgrammingError, duckdb.DataError) as error:
                raise InputError(f"The SQL model {self.path} failed: {error}") from None

    def _rows(self, connection: "DuckDBPyConnection") -> "DuckDBPyRelation":
        rows = connection.sql(self.sql)
        present = set(rows.columns)
        added = [f"{sql} as {name}" for name, sql in self.supplied_columns if name not in present]
        if not added or not present.issuperset(self.required_columns):
            return rows
        rows.create_view("_own")
        return connection.sql(
            f"select own.*, {', '.join(added)} from _own as own "
            f"left join {self.one_row_per} as given "
            f"on own.{ID}::varchar = given.{ID} order by own.{ID}",
        )

    def _check_contract(self, written: Path, tables: dict[str, Table]) -> None:
        """Before it is stored, so that nothing is built on a table that others can't use."""
        present = pq.read_schema(written).names
        if lacking := [name for name in self.required_columns if name not in present]:
            raise InputError(
                f"{self.path} takes the place of {self.name}, so it needs these columns too: "
                f"{', '.join(lacking)}. Add them, or give the file another name."
            )
        if self.one_row_per:
            with pq.ParquetFile(written) as file:
                matched(file.read([ID]), tables[self.one_row_per].arrow([ID])[ID], self.name)


def _keepable(rows: "DuckDBPyRelation") -> "DuckDBPyRelation":
    """With a sum of integers as a double, which is how DuckDB writes it to Parquet."""
    kinds = {name: kind.id for name, kind in zip(rows.columns, rows.types, strict=True)}
    sums = [identifier(name) for name, kind in kinds.items() if kind == "hugeint"]
    repeated = len(set(map(str.lower, kinds))) < len(rows.columns)
    if repeated or not all(map(_KEEPABLE.fullmatch, set(kinds.values()) - {"hugeint"})):
        raise _NotKeepableError
    casts = ", ".join(f"{name}::double as {name}" for name in sums)
    return rows.select(f"* replace ({casts})") if sums else rows


def sql_models(project: Project) -> dict[str, SqlModel]:
    """The package's models, and those in the project's own dbt_like_sql/, which win by name."""
    shipped = find_spec(FOLDER)
    places = (shipped and shipped.submodule_search_locations) or []
    folders = [project.root / FOLDER, *map(Path, places)]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"identifier": identifier, "literal": literal}
    templates.globals["settings"] = project.settings
    models = {}
    for folder in reversed(folders):
        for path in sorted(folder.glob("**/[!.]*.sql")):
            model = _render(path, path.relative_to(folder).as_posix(), templates)
            models[path.stem] = _with_contract(model, templates) if folder is folders[0] else model
    return models


def _with_contract(model: SqlModel, templates: jinja2.Environment) -> SqlModel:
    contracts = vars(templates.get_template("contracts.jinja").module)
    rows = contracts["one_row_per"].get(model.name)
    refs = tuple(dict.fromkeys([*model.refs, *filter(None, [rows])]))
    columns = contracts["columns"].get(model.name, ())
    supplied = tuple(contracts["supplied"].get(model.name, {}).items())
    return replace(
        model, refs=refs, required_columns=columns, one_row_per=rows, supplied_columns=supplied
    )


def _render(path: Path, template: str, templates: jinja2.Environment) -> SqlModel:
    if not re.fullmatch(r"[A-Za-z]\w*", path.stem, re.ASCII):
        raise InputError(f"Rename {path}: a model's name holds only letters, digits and `_`.")
    refs: dict[str, None] = {}
    marked: list[bool] = []

    def ref(name: str) -> str:
        refs[name] = None
        return identifier(name)

    def by_vintage() -> str:
        marked.append(True)
        return ""

    try:
        sql = templates.get_template(template).render(ref=ref, by_vintage=by_vintage)
    except jinja2.TemplateError as error:
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise InputError(f"The SQL model {path}{line}: {error.message}") from None
    return SqlModel(path, sql.strip(), tuple(refs), bool(marked))
