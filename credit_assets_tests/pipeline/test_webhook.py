import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from credit_assets_tests.lenders import applications, cli, run_lender, table

pytestmark = pytest.mark.slow


@pytest.fixture
def mock(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.status = [], 500
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}/secret")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_an_alert_is_shown_and_sent_once_and_a_failure_is_tried_again(mock, tmp_path, capsys):
    rows = applications()
    rows["bureau"] = rows["bureau"].mask(rows["day"] >= "2024-06")
    run_lender(tmp_path, rows, notify={"webhook": {"env": "HOOK"}}, segments=["housing"])
    said = " ".join(capsys.readouterr().out.split())
    (message,) = table(tmp_path, "alerts").query("rule == 'feature_broken'")["message"]
    assert message in said
    assert "status 500" in said
    assert "secret" not in said
    assert "is missing in" in (tmp_path / "reports" / "report.html").read_text(encoding="utf-8")
    assert set(table(tmp_path, "segment_forecast")["value"]) == {"own", "rent", "other"}

    mock.status = 200
    assert cli("refresh", tmp_path) == 0
    rows[1:].to_csv(tmp_path / "inbox" / "applications.csv", index=False)
    assert cli("refresh", tmp_path) == 0
    refused, sent = mock.bodies
    assert refused == sent
    assert message in sent["text"]
    assert sent["attachments"][0]["content"]["type"] == "AdaptiveCard"
