"""The `credit-assets` command. Each command imports what it needs, so that `--help` is instant."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from credit_assets import __version__
from credit_assets.errors import InputError
from credit_assets.faults import machine_fault
from credit_assets.progress import Display


def entry_point() -> None:
    from credit_assets.startup import tune_interpreter

    tune_interpreter()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = main()
    gc.freeze()  # or the interpreter spends a quarter of a second collecting on its way out
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options = vars(_parser().parse_args(arguments or ["--help"]))
    command = options.pop("command")
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    from credit_assets import commands

    say = Display()  # which first wipes a bar that the work left
    try:
        status = getattr(commands, command)(**options) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would flush again on its way out.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 141  # as a shell reports SIGPIPE
    except InputError as error:
        say(f"error: {error}\n")
        return 2
    except Exception as error:
        if (fault := machine_fault(error)) is None:
            raise
        say(f"error: {fault}\n")
        return 1
    except KeyboardInterrupt:
        say("Interrupted. Run the command again to finish the work.\n")
        return 130


def _folder(text: str) -> Path:
    if Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is a file. Give the project's folder first.")
    return Path(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="credit-assets",
        description="From a lender's application files to a scorecard and overdue forecasts.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, does: str, in_project: bool = True) -> Callable[..., object]:
        subparser = commands.add_parser(
            name, help=does, description=f"{does[0].upper()}{does[1:]}."
        )
        if in_project:
            subparser.add_argument("folder", metavar="DIR", type=_folder, help="the project folder")
        return subparser.add_argument

    def reading_options(add: Callable[..., object], *keys: str) -> None:
        for key in keys:
            add(f"--{key}", help=f"as `{key}` in credit.yaml, for a file that needs it")

    def pulling_command(name: str, does: str) -> Callable[..., object]:
        add = command(name, does)
        add("--offline", dest="pull", action="store_false", help="use each database's last pull")
        return add

    pulling_command("run", "take in the files, train a model, predict and report")
    pulling_command(
        "refresh", "take in new files and predict with the model in force; never trains"
    )
    add = command("promote", "put a trained model in force, a challenger or an earlier one")
    add("model", metavar="MODEL", help="a model's name, its id, or the start of its id")
    add("--reason", metavar="TEXT", help="why; kept in models/promotions.json")
    add = pulling_command("train", "train a challenger; the model in force stays")
    add("--settings", metavar="FILE", type=Path, help="an edited copy of credit.yaml to try")
    add("--name", help="what to call it, beside its id")
    add = pulling_command(
        "recalibrate", "make a challenger: the model in force, fitted to recent outcomes"
    )
    add("--from", dest="start", metavar="MONTH", help="the first vintage to use, as 2025-01")
    add("--name", help="what to call it, beside its id")
    command("models", "list every model, all measured on the same held-out loans")
    add = command("explain", "show the score that an applicant was given, and today's")
    add("application_id", metavar="APPLICATION_ID")
    command("scan", "refit under many split seeds, to show how much of a result is luck")
    command("compare", "compare the reject-inference methods on this project's loans")
    add = command("document", "write a model's development document as a Word file")
    add("model", metavar="MODEL", nargs="?", help="its name or id (default: the one in force)")
    add = command("ui", "start Dagster's web server, the schedules and the inbox sensor")
    add("-p", "--port", type=int, default=3000, help="on 127.0.0.1 (default: %(default)s)")
    command("worker", "take steps from the Celery broker that the project's dagster.yaml names")

    saved = "a project, for its model in force; its models/<name or id>; or a model.json"
    add = command("score", "score a file with a saved model", in_project=False)
    add("model", metavar="MODEL", type=Path, help=saved)
    add("file", metavar="FILE", type=Path, help="the applications, in any format the inbox takes")
    add("-o", "--output", metavar="OUT", type=Path, required=True, help="a .csv or .parquet file")
    add("--against", metavar="COLUMN", help="another engine's points; exit 1 if any differ")
    reading_options(add, "encoding", "delimiter", "decimal", "sheet")

    add = command("export", "write a saved model as SQL or PMML", in_project=False)
    add("model", metavar="MODEL", type=Path, help=saved)
    kinds = "duckdb, sqlite, postgres, mysql, sqlserver, oracle, snowflake, bigquery, spark or pmml"
    add("--to", metavar="KIND", required=True, help=kinds)
    add("-o", "--output", metavar="OUT", type=Path, required=True, help="the file to write")
    add("--table", default="applications", help="what the SQL reads (default: %(default)s)")

    add = command("init", "copy your files into a new project and draft its credit.yaml")
    add("files", metavar="FILE", type=Path, nargs="+", help="application and performance files")
    reading_options(add, "encoding", "delimiter", "sheet")
    add = command("demo", "write a simulated lender's project, and run it")
    add("--rows", type=int, default=30_000, metavar="N", help="applications (default: %(default)s)")
    return parser


if __name__ == "__main__":
    entry_point()
