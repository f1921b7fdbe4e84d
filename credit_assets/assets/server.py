"""Dagster's web server and daemon for one project, on loopback."""

import json
import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

from credit_assets.assets.instance import dagster_home
from credit_assets.project.folder import SETTINGS_FILE, Project, write_text
from credit_assets.warehouse.sql_models import FOLDER as SQL_FOLDER

HOST = "127.0.0.1"
_WORKSPACE = """\
load_from:
  - python_module:
      module_name: credit_assets.definitions
      location_name: credit_assets
"""
_SHUTDOWN_SECONDS = 20


def serve(project: Project, port: int) -> int:
    """Serve until interrupted, reloading the definitions whenever the settings change."""
    home = dagster_home(project)
    write_text(home / "workspace.yaml", _WORKSPACE)
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "CREDIT_ASSETS_PROJECT": str(project.root),
    }
    command = [sys.executable, "-m", "dagster", "dev", "--host", HOST, "--port", str(port)]
    # Dagster closes down cleanly when this pipe is written to, whatever signals it ignores.
    listening, shutdown = os.pipe()
    server = subprocess.Popen(
        [*command, "--shutdown-pipe", str(listening)],
        cwd=home,
        env=environment,
        pass_fds=[listening],
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _reload_on_change(server, project.root, port)
    except KeyboardInterrupt:
        os.write(shutdown, b"SHUTDOWN\n")
        try:
            server.wait(_SHUTDOWN_SECONDS)
        except subprocess.TimeoutExpired:
            server.kill()
        return 0


def _reload_on_change(server: subprocess.Popen[bytes], folder: Path, port: int) -> int:
    loaded = _definition_files(folder)
    # No proxy may stand between us and our own server.
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    reload = urllib.request.Request(
        f"http://{HOST}:{port}/graphql",
        json.dumps({"query": "mutation { reloadWorkspace { __typename } }"}).encode(),
        {"Content-Type": "application/json"},
    )
    while True:
        with suppress(subprocess.TimeoutExpired):
            return server.wait(2)
        with suppress(OSError):  # the server is still starting, or an editor is mid-save
            if (current := _definition_files(folder)) != loaded:
                client.open(reload, timeout=120).close()
                loaded = current


def _definition_files(folder: Path) -> dict[Path, bytes]:
    paths = [folder / SETTINGS_FILE, *(folder / SQL_FOLDER).glob("**/*.sql")]
    return {path: path.read_bytes() for path in paths}
