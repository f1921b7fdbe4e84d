"""Does what the walk-through says to do, and expects what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import docx
import pytest

from credit_assets_tests.lenders import query
from credit_assets_tests.test_docs import ROOT, tokens

PAGE = ROOT / "docs/start/walk-through.md"


def shows(output, shown):
    """Whether the lines shown come in that order, however they are wrapped; … is any text."""
    parts = [" ".join(part.split()) for part in re.split(r"[…\n]", shown)]
    return re.search(".*?".join(map(re.escape, parts)), " ".join(output.split())) is not None


def run_commands(block, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
        command, _, shown = step.replace("\\\n", "").partition("\n")
        done = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        said = f"$ {command}\n{done.stdout}{done.stderr}"
        print(said)
        assert done.returncode == 0, said
        assert shows(done.stdout, shown), said
        assert "Warning" not in done.stderr, said


def edit(block, folder):
    """A hunk replaces the line after its `-`, whatever its comment, or else goes at the end."""
    header, _, hunks = block.partition("\n")
    file = folder / header.removeprefix("--- ")
    lines = file.read_text(encoding="utf-8").splitlines()
    for hunk in hunks.split("\n\n"):
        added = re.findall(r"^\+(.*)", hunk, re.M)
        if removed := re.match(r"-(.*)", hunk):
            at = [line.partition("#")[0].rstrip() for line in lines].index(removed[1])
            lines[at : at + 1] = added
        else:
            lines += added
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


def run_query(block, folder):
    assert len(query(folder / "lender", block))


STEPS = {"console": run_commands, "diff": edit, "sql": run_query}


def test_output_must_match_in_order():
    assert shows("AUC   0.634\non 5,286\nloans", "AUC 0.6…\non 5,286 loans\n")
    assert not shows("AUC 0.734", "AUC 0.6…")
    assert not shows("second first", "first\nsecond")


@pytest.mark.slow
def test_the_walk_through_ends_in_a_document_to_sign(tmp_path):
    for token in tokens(PAGE):
        if token.type == "fence":
            STEPS[token.info](token.content, tmp_path)

    lender = tmp_path / "lender"
    # What the page says in its prose.
    assert query(lender, "FROM quarantine").empty
    assert 0.5 < query(lender, "FROM cutoffs WHERE cutoff = 540").approval_rate.item() < 0.65
    report = (lender / "reports/report.html").read_text(encoding="utf-8")
    for section in re.findall(r"\? \| (.*?) \|", PAGE.read_text(encoding="utf-8")):
        assert section in report
    (file,) = (lender / "reports").glob("model-*.docx")
    text = " ".join(docx.Document(file).element.body.xpath("//w:t/text()"))
    for part in ("Promotion log and sign-off", "Credit committee, 3 December", "[To write:"):
        assert part in text
    assert "applications_2025-11" in text and "applications_2025-12" not in text
