"""Dagster's web server and daemon for one project, on loopback."""

import json
import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

from credit_assets.assets.instance import command_line_instance, dagster_home
from credit_assets.assets.runs import fail_dead_runs
from credit_assets.project.folder import SETTINGS_FILE, Project, write_text
from credit_assets.warehouse.sql_models import FOLDER as SQL_FOLDER

HOST = "127.0.0.1"
_WORKSPACE = """\
load_from:
  - python_module:
      module_name: credit_assets.definitions
      location_name: credit_assets
"""
_SHUTDOWN_SECONDS = 150  # Dagster gives each of its two services a minute


def serve(project: Project, port: int) -> int:
    """Serve until interrupted, reloading the definitions whenever the settings change."""
    with command_line_instance(project) as instance:
        fail_dead_runs(instance, project.root)
    home = dagster_home(project)
    write_text(home / "workspace.yaml", _WORKSPACE)
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "CREDIT_ASSETS_PROJECT": str(project.root),
    }
    command = [
        *(sys.executable, "-W", "ignore", "-m", "dagster", "dev"),
        *("--host", HOST, "--port", str(port)),
        *("--log-level", "warning"),  # or the sensor reports every five seconds
    ]
    # A shell starts background jobs with SIGINT ignored. If Dagster inherited that, it could stop
    # neither its services nor a run.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    # On Windows, only a process group of its own can be interrupted.
    own_group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    server = subprocess.Popen(command, cwd=home, env=environment, creationflags=own_group)
    try:
        return _reload_on_change(server, project.root, port)
    except KeyboardInterrupt:
        server.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGINT))
        try:
            server.wait(_SHUTDOWN_SECONDS)
        except subprocess.TimeoutExpired:
            server.kill()
        return 0


def _reload_on_change(server: subprocess.Popen[bytes], folder: Path, port: int) -> int:
    loaded, announced = _definition_files(folder), False
    while True:
        with suppress(subprocess.TimeoutExpired):
            return server.wait(1)
        with suppress(OSError):  # the server is still starting, or an editor is mid-save
            if not announced:
                _ask(port, "{ version }")
                print(f"Ready at http://{HOST}:{port}", flush=True)
                announced = True
            if (current := _definition_files(folder)) != loaded:
                _ask(port, "mutation { reloadWorkspace { __typename } }")
                loaded = current


def _ask(port: int, query: str) -> None:
    request = urllib.request.Request(
        f"http://{HOST}:{port}/graphql",
        json.dumps({"query": query}).encode(),
        {"Content-Type": "application/json"},
    )
    # No proxy may stand between us and our own server.
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120).close()


def _definition_files(folder: Path) -> dict[Path, bytes]:
    paths = [folder / SETTINGS_FILE, *(folder / SQL_FOLDER).glob("**/[!.]*.sql")]
    return {path: path.read_bytes() for path in paths}
