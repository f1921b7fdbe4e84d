"""Small made-up projects, written as text so that each test shows its own file."""

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from credit_assets.intake.inbox import take_inbox
from credit_assets.intake.ledger import FATES
from credit_assets.project.folder import Project

HEADER = "id,date,decision,income,home,status"
COLUMNS = {"id": "id", "date": "date", "decision": "decision", "outcome": "status"}
SETTINGS = {
    "vintages": {"first": "2024-01", "last": "2024-02"},
    "applications": [{"files": "inbox/a*"}],
    "columns": COLUMNS,
    "features": {"income": "number", "home": "category"},
    "labels": {"bad": ["bad"], "good": ["good"], "pending": ["open"]},
}


def sound_rows(count=40, first=0):
    return [f"A{n:03},2024-01-31,approved,{n}.5,OWN,good" for n in range(first, first + count)]


def csv(*rows, header=HEADER):
    return "\n".join([header, *rows]) + "\n"


class Lender:
    def __init__(self, root):
        self.root = root
        (root / "inbox").mkdir(parents=True)
        self.configure()

    def configure(self, source=None, **sections):
        sources = {"applications": [{"files": "inbox/a*", **source}]} if source else {}
        text = yaml.safe_dump(SETTINGS | sources | sections, sort_keys=False)
        (self.root / "credit.yaml").write_text(text)
        return self

    def put(self, content, name="a.csv"):
        data = content.encode() if isinstance(content, str) else content
        (self.root / "inbox" / name).write_bytes(data)
        return self

    @property
    def project(self):
        return Project.load(self.root)

    def take(self):
        self.parsed = []
        self.inbox = take_inbox(self.project, self.parsed.append)
        for file in self.inbox.files:
            assert sum(file[fate] for fate in FATES) == file["lines"]
        return self.inbox

    def rows(self):
        inbox = self.take()
        tables = [pq.read_table(inbox.applications(month)) for month in inbox.vintage_digests]
        return pa.concat_tables(tables).to_pylist()

    def column(self, name):
        return {row["application_id"]: row[name] for row in self.rows()}

    def counts(self, place=0):
        file = self.take().files[place]
        return {fate: file[fate] for fate in FATES if file[fate]}

    def quarantine(self, *names):
        rows = pq.read_table(self.take().quarantine).to_pylist()
        return [tuple(row[name] for name in names or ("line", "rule")) for row in rows]

    def performance(self, *names):
        names = names or ("application_id", "vintage", "mob", "dpd", "written_off", "month")
        inbox = self.take()
        paths = map(inbox.performance, inbox.performance_digests)
        rows = [row for path in paths for row in pq.read_table(path).to_pylist()]
        return [tuple(row[name] for name in names) for row in rows]
