"""What each command does. Dagster and scikit-learn load only when they are sure to be needed."""

import shlex
import socket
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from credit_assets.engine.freshness import Freshness
from credit_assets.engine.lock import locked
from credit_assets.engine.run import Run, adopt_tables, open_run
from credit_assets.errors import InputError
from credit_assets.intake.inbox import pull_databases
from credit_assets.models.registry import checked_name
from credit_assets.pipeline import STAGES
from credit_assets.pipeline.training import check_methods
from credit_assets.pipeline.trials import built_aside, changes_live_rows
from credit_assets.progress import Display
from credit_assets.project.folder import SETTINGS_FILE, Project
from credit_assets.project.loading import parse_settings, read_settings_text
from credit_assets.project.months import parse_month
from credit_assets.startup import importing_meanwhile
from credit_assets.warehouse.store import Warehouse

if TYPE_CHECKING:
    from credit_assets.assets.launcher import Launcher

_progress = Display()
_NEXT_REFRESH = (
    "The next refresh takes in the files and credit.yaml\nas they then stand, so undo any edit "
    "that was only for this trial.",
    "The next refresh adds this model to the report.",
)


def run(folder: Path, pull: bool = True) -> None:
    with (
        _opened(folder, pull, trains=True) as project_run,
        _launching(project_run, trains=True) as launcher,
    ):
        labels, kinds = (
            project_run.project.settings.labels,
            {f["kind"] for f in project_run.inbox.files},
        )
        if labels.from_outcome or labels.dpd_columns or "performance" in kinds:
            launcher.run_all()
            _print_summary(project_run)
            _print_verdict(project_run, folder)
        else:
            launcher.refresh()
            _print_summary(project_run)
            print("Training was skipped: the labels need performance files, and there are none.")


def refresh(folder: Path, pull: bool = True) -> None:
    with _opened(folder, pull) as project_run:
        if Freshness(project_run).to_refresh():
            _refresh_and_summarise(project_run)
        else:
            print("Nothing new: every table is up to date.")
        if changed := project_run.registry.changed_since_training():
            print(
                f"credit.yaml has changed since the model in force was trained "
                f"({', '.join(changed)}). A refresh never trains: `credit-assets run` is needed."
            )


def train(folder: Path, name: str | None, pull: bool = True, settings: Path | None = None) -> None:
    checked_name(name)
    with _opened(folder, pull, settings, trains=True) as opened:
        if settings:
            _need_a_model(opened)
        if settings or changes_live_rows(opened):
            check_methods(opened.project.settings, opened.registry)
            wanted = ("gate", "model_evidence", "model_comparison")
            with built_aside(opened, *wanted, model_name=name) as aside:
                _print_models(aside)
            print(f"No live table has changed, nor the report. {_NEXT_REFRESH[bool(settings)]}")
        else:
            with _launching(opened, trains=True) as launcher:
                launcher.train(name)
            _print_models(opened)
        _print_verdict(opened, folder)


def recalibrate(folder: Path, start: str | None, name: str | None, pull: bool = True) -> None:
    from credit_assets.pipeline import recalibrating
    from credit_assets.reports.summary import WIDTH

    try:
        first = parse_month(start) if start else None
    except ValueError as error:
        raise InputError(f"--from: {error}.") from None
    checked_name(name)
    with _opened(folder, pull) as opened:
        _catch_up(opened)
        arguments = (opened.warehouse, opened.registry, opened.inbox.as_of, first, name)
        model_id, said = recalibrating.recalibrate(*arguments)
        _catch_up(opened)
        _progress("")
        print(*(textwrap.fill(text, WIDTH) for text in said), sep="\n")
        if model_id:
            print(f"Challenger {opened.registry.title(model_id)} is not in force. To put it there:")
            print(f"  credit-assets promote {shlex.quote(str(folder))} {model_id} --reason TEXT")


def models(folder: Path) -> None:
    with _opened(folder) as opened:
        _need_a_model(opened)
        if Freshness(opened).is_current("model_comparison"):
            _print_models(opened)
        else:
            with built_aside(opened, "model_comparison") as aside:
                _print_models(aside)


def explain(folder: Path, application_id: str) -> None:
    from credit_assets.pipeline.explaining import explanation

    project = Project.load(folder)
    with locked(project, _progress):
        adopt_tables(project, STAGES)
        print(explanation(Warehouse(project), application_id.strip()))


def promote(folder: Path, model: str, reason: str | None) -> None:
    with _opened(folder) as project_run:
        model_id = project_run.registry.resolve(model)
        project_run.registry.promote(model_id, reason or "promote")
        _refresh_and_summarise(project_run)
        print(f"Model {project_run.registry.title(model_id)} is in force.")


def scan(folder: Path) -> None:
    with _opened(folder) as project_run, _launching(project_run, trains=True) as launcher:
        from credit_assets.reports.summary import seed_text

        launcher.scan()
        print(seed_text(project_run.warehouse["seed_summary"].staged()))


def compare(folder: Path) -> None:
    with _opened(folder) as project_run, _launching(project_run, trains=True) as launcher:
        from credit_assets.reports.summary import comparison_text

        launcher.compare()
        print(comparison_text(project_run.warehouse["inference_comparison"].staged()))


def document(folder: Path, model: str | None) -> None:
    from credit_assets.reports.model_document import write_document

    print(write_document(Project.load(folder), model))


def ui(folder: Path, port: int) -> int:
    from credit_assets.assets import project_definitions
    from credit_assets.assets.server import HOST, serve

    project = Project.load(folder)
    project_definitions(project)  # mistakes read better here than in the server's log
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} can't be used ({error}). Choose one with --port.") from None
    print(f"Starting at http://{HOST}:{port} (Ctrl+C stops it)", flush=True)
    return serve(project, port)


def worker(folder: Path) -> None:
    from credit_assets.assets.configuration import cluster_of

    project = Project.load(folder)
    cluster = cluster_of(project.root)
    if cluster is None:
        raise InputError(
            f"{folder / 'dagster.yaml'} names no broker. Add `celery: {{broker: redis://HOST}}`."
        )
    from credit_assets.assets.workers import work

    work(project, cluster)


def score(model: Path, file: Path, output: Path, against: str | None, **reading: str | None) -> int:
    from credit_assets.models.locating import located
    from credit_assets.models.score_file import score_file

    given = {key: value for key, value in reading.items() if value is not None}
    said, agrees = score_file(located(model), file, output, given, against)
    print(said)
    return int(not agrees)


def export(model: Path, to: str, output: Path, table: str) -> None:
    from credit_assets.models.export import export_file
    from credit_assets.models.locating import located

    print(export_file(located(model), to, output, table))


def init(folder: Path, files: list[Path], **reading: str | None) -> None:
    from credit_assets.intake.draft import init_project

    print(init_project(folder, files, **reading))


def demo(folder: Path, rows: int) -> None:
    from credit_assets.project.simulation import write_project

    _progress(f"Simulating a lender with {rows:,} applications")
    write_project(folder, rows)
    run(folder)


@contextmanager
def _opened(
    folder: Path, pull: bool = False, settings: Path | None = None, trains: bool = False
) -> Iterator[Run]:
    project = Project.load(folder)
    if settings:
        if not settings.is_file():
            raise InputError(f"--settings: {settings} does not exist.")
        text = read_settings_text(settings)
        try:
            project = Project(project.root, parse_settings(text), text)
        except InputError as error:
            raise InputError(str(error).replace(SETTINGS_FILE, str(settings))) from None
    pull_databases(project, _progress, again=pull)
    with ExitStack() as stack:
        with importing_meanwhile(trains) as start_importing:

            def parsing(message: str) -> None:
                start_importing()  # a file has changed, so there will be a run
                _progress(message)

            # A fault in the files is found here, before anything is written.
            opened = stack.enter_context(open_run(project, STAGES, _progress, parsing))
        yield opened


@contextmanager
def _launching(project_run: Run, trains: bool = False) -> Iterator["Launcher"]:
    """A wrong method, or a damaged model, is refused before anything is written."""
    from credit_assets.assets.launcher import launcher

    if trains:
        check_methods(project_run.project.settings, project_run.registry)
    else:
        project_run.registry.in_force()
    with launcher(project_run) as opened:
        yield opened


def _refresh_and_summarise(project_run: Run) -> None:
    with _launching(project_run) as launcher:
        launcher.refresh()
    _print_summary(project_run)


def _need_a_model(project_run: Run) -> None:
    if project_run.registry.id_in_force() is None:
        raise InputError("There is no model yet. `credit-assets run` trains the first.")


def _catch_up(project_run: Run) -> None:
    _need_a_model(project_run)
    if Freshness(project_run).to_refresh():
        with _launching(project_run) as launcher:
            launcher.refresh()


def _print_models(run: Run) -> None:
    from credit_assets.pipeline.judging import compare_models
    from credit_assets.reports.model_text import models_text

    compared = run.warehouse["model_comparison"].staged()
    if len(compared.rows) == 1:
        approved, rejected = (run.warehouse[f"{d}_applications"] for d in ("approved", "rejected"))
        tables = (approved, rejected, run.warehouse["loan_outcomes"])
        context = (run.project.settings, run.inbox.as_of, run.registry)
        compared = compare_models(*tables, str(run.registry.id_in_force()), *context, True)
    _progress("")
    print(models_text(compared))


def _print_verdict(project_run: Run, folder: Path) -> None:
    from credit_assets.reports.model_text import verdict_text

    if text := verdict_text(project_run.registry, shlex.quote(str(folder))):
        print(f"\n{text}")


def _print_summary(project_run: Run) -> None:
    from credit_assets.reports.build import SPARE_WORKBOOK
    from credit_assets.reports.summary import summary_text

    _progress("")
    print(summary_text(project_run.warehouse))
    if (project_run.project.reports / SPARE_WORKBOOK).exists():
        print(f"report.xlsx was open in another program, so the latest is {SPARE_WORKBOOK}.")
