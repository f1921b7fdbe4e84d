import os
import shutil
import subprocess
import sys
from datetime import date

import pyarrow.parquet as pq
import pytest

from credit_assets.errors import InputError
from credit_assets.intake import application_file, listing
from credit_assets.intake.inbox import inbox_fingerprint, take_inbox
from credit_assets.intake.vintages import Vintages
from credit_assets.project.folder import Project
from credit_assets.project.settings import inputs
from credit_assets_tests.intake.lender import csv, sound_rows

JANUARY, FEBRUARY = date(2024, 1, 1), date(2024, 2, 1)
NEXT_MONTH = csv("B1,2024-02-01,approved,1,RENT,bad")


@pytest.fixture
def taken(lender):
    lender.put(csv(*sound_rows())).take()
    return lender


def test_only_what_changed_is_parsed_and_written(taken):
    before = taken.inbox
    written = before.applications(JANUARY).stat().st_mtime_ns
    assert pq.read_table(before.applications(FEBRUARY)).schema == pq.read_schema(
        before.applications(JANUARY)
    )
    assert (taken.take(), taken.parsed) == (before, [])
    after = taken.put(NEXT_MONTH, "a2.csv").take()
    assert taken.parsed == ["Reading files: inbox/a2.csv (1 of 1)"]
    assert after.applications(JANUARY).stat().st_mtime_ns == written
    assert after.digest != before.digest
    assert not before.applications(FEBRUARY).exists()


def test_settings_cause_a_parse_only_if_it_reads_them(taken):
    taken.configure(vintages={"first": "2023-12", "last": "2024-02"}, split={"seed": 1}).take()
    assert (taken.parsed, len(taken.inbox.vintage_digests)) == ([], 3)
    assert (
        taken.configure(labels={"bad": ["good"], "good": ["bad"]}).column("_outcome")["A000"]
        == "bad"
    )


def test_an_unchanged_inbox_needs_no_heavy_import(taken):
    script = (
        "import sys; from credit_assets.intake.inbox import Project, take_inbox;"
        "take_inbox(Project.load(sys.argv[1]));"
        "print({'pandas', 'pyarrow', 'numpy', 'duckdb', 'pandera'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, taken.root], text=True) == "set()\n"
    )


def test_a_rewrite_with_the_same_size_and_time_is_noticed(taken, monkeypatch):
    monkeypatch.setattr(listing, "_CLOCK_TICK_NS", 0)
    taken.take()
    path, fingerprint = taken.root / "inbox/a.csv", inbox_fingerprint(taken.project)
    status = path.stat()
    taken.put(path.read_text().replace("OWN", "PWN"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert inbox_fingerprint(taken.project) != fingerprint
    assert taken.column("home")["A000"] == "PWN"


def test_a_new_month_is_a_change(taken, monkeypatch):
    taken.configure(vintages={"first": "2024-01"})
    seen = []
    for today in (JANUARY, FEBRUARY):
        monkeypatch.setattr(inputs, "current_month", lambda today=today: today)
        seen.append((inbox_fingerprint(taken.project), max(taken.take().vintage_digests)))
    assert seen[0][0] != seen[1][0]
    assert [month for _, month in seen] == [JANUARY, FEBRUARY]


@pytest.mark.parametrize(
    "damage", [os.unlink, lambda path: os.truncate(path, path.stat().st_size // 2)]
)
def test_any_lost_or_cut_working_file_is_made_again(taken, damage):
    rows, before = taken.rows(), taken.inbox
    for path in sorted(before.folder.iterdir()):
        if path.name != "lock":
            damage(path)
            assert (taken.rows(), taken.quarantine(), taken.performance()) == (rows, [], [])
            assert taken.inbox == before


def test_a_full_disk_leaves_the_old_result_and_the_next_call_completes(taken, monkeypatch):
    def fail(self, vintage, path):
        path.write_bytes(b"PAR1")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
        patched.setattr(Vintages, "write", fail)
        taken.put(NEXT_MONTH, "a2.csv").take()
    assert pq.read_metadata(taken.inbox.applications(JANUARY)).num_rows == 40
    assert taken.column("home")["B1"] == "RENT"


def test_a_copied_project_is_not_parsed_again(taken, tmp_path):
    copy, parsed = shutil.copytree(taken.root, tmp_path / "copy [2]"), []
    shutil.rmtree(taken.root)
    inbox = take_inbox(Project.load(copy), parsed.append)
    assert (inbox.digest, parsed) == (taken.inbox.digest, [])
    assert inbox.applications(JANUARY).exists()


def test_a_file_that_grows_while_it_is_read_is_not_kept(lender, monkeypatch):
    parse = application_file.parse

    def grow_and_parse(file, **others):
        lender.put(csv(*sound_rows(3)))
        return parse(file, **others)

    with monkeypatch.context() as patched, pytest.raises(InputError, match="changed while"):
        patched.setattr(application_file, "parse", grow_and_parse)
        lender.put(csv(*sound_rows(2))).take()
    assert len(lender.put(csv(*sound_rows(2))).rows()) == 2


def test_lock_and_hidden_files_are_passed_over_and_strays_named(taken):
    taken.configure(applications=["inbox/*.csv"]).put(NEXT_MONTH, "B.CSV")
    for name in ("~$a.csv", ".a.csv", "notes.txt"):
        taken.put(b"\xff", name)
    assert [file["file"] for file in taken.take().files] == ["inbox/a.csv", "inbox/B.CSV"]
    assert taken.inbox.warnings == [
        "Not read, since no source in credit.yaml matches: inbox/notes.txt."
    ]


def test_the_fingerprint_never_raises(lender):
    empty = inbox_fingerprint(lender.project)
    (lender.root / "inbox/a.csv").symlink_to("nowhere")
    assert inbox_fingerprint(lender.project) != empty
    with pytest.raises(InputError, match=r"a.csv can't be opened"):
        lender.take()


@pytest.mark.parametrize(
    ("name", "approved", "rejected", "bad", "as_of"),
    [
        ("lendingclub-2016", 5000, 5000, 1099, "2018-12"),
        ("auto-loans", 5837, 4233, 1196, "2020-01"),
        ("lendingclub-2007", 39786, 2749, 5670, "2011-12"),
        ("card-accounts", 36457, 0, 0, "2019-12"),
    ],
)
def test_real_projects(real_project, name, approved, rejected, bad, as_of):
    inbox = take_inbox(Project.load(real_project(name)))
    rows = pq.read_table(list(map(inbox.applications, inbox.vintage_digests))).to_pandas()
    assert [(rows["decision"] == each).sum() for each in ("approved", "rejected")] == [
        approved,
        rejected,
    ]
    assert ((rows["_outcome"] == "bad").sum(), f"{inbox.as_of:%Y-%m}") == (bad, as_of)
    assert rows["application_id"].is_unique
    assert inbox.warnings == []
