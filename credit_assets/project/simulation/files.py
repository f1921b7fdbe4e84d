"""The simulated lender as a project folder."""

import gzip
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv

from credit_assets.errors import InputError
from credit_assets.project.folder import SETTINGS_FILE, replacing, write_text
from credit_assets.project.simulation.applicants import INCOME_UNVERIFIED, NEVER_IN_ARREARS
from credit_assets.project.simulation.lender import DEFAULT_SEED, DPDS, MOBS, VINTAGES, Simulation

_SETTINGS = f"""\
# A simulated lender: no row describes a real person or loan.
# Copy the files in held_back/ to inbox/ and run `credit-assets refresh` to see a vintage arrive.

name: Simulated lender        # heads the report
vintages: {{first: {VINTAGES[0]:%Y-%m}}}    # without `last`, up to the current month

applications:
  - files: inbox/applications*.csv*
performance:                  # one row per loan and month on book
  - files: inbox/performance*.csv*

columns:                      # role: column name
  id: application_id
  date: application_date
  decision: decision
  customer: customer_id       # a repeat customer stays on one side of the split
  amount: loan_amount
  old_score: old_score        # what the past decisions were based on
  random_approval: random_approval    # approved at random although the old score said no
  knock_out: knock_out        # declined by a policy rule, whatever the score
  term: term_months
  rate: interest_rate         # per cent a year
  loss: net_loss              # money lost on a loan that was written off, after recoveries
  mob: mob                    # from here on, in the performance files
  dpd: dpd
  status: status
  balance: balance

decisions: {{approved: [approved], rejected: [rejected], other: [withdrawn]}}

features:                     # only these reach a model
  loan_amount: {{type: number, min: 0}}
  term_months: number
  annual_income: {{type: number, min: 0}}
  debt_to_income: {{type: number, min: 0, special: [{INCOME_UNVERIFIED}]}}    # income not verified
  employment_months: number   # empty without an employer
  credit_history_months: number
  card_utilisation: number    # empty without a credit card
  inquiries_6m: number
  open_accounts: number
  months_since_arrears: {{type: number, special: [{NEVER_IN_ARREARS}]}}    # never in arrears
  housing: category
  purpose: category
  channel: category

labels:                       # each pair is a label, named mob12_dpd90 and so on
  mob: {list(MOBS)}
  dpd: {list(DPDS)}
  target: mob12_dpd90         # ever more than 90 days past due, or written off, by month 12
  written_off: [written_off]

loss:                         # a scenario multiplies the odds of falling behind, for some months
  scenarios: {{recession: {{odds: 1.6, months: 18, weight: 0.2}}}}
"""
_LIFETIME_KEYS = ("term:", "rate:", "loss:", "balance:", "scenarios:")


def write_project(
    folder: str | Path,
    rows: int = 30_000,
    seed: int = DEFAULT_SEED,
    compress: bool = True,
    **options: Any,
) -> Path:
    """Write credit.yaml, and a file of applications and one of performance for each month.

    The last month's two files go to held_back/ and the rest to inbox/. The rows are those of
    `simulate_lender(rows, seed, **options)`. A folder that holds a project already is refused.
    """
    simulation = Simulation(rows, seed, **options)
    root = Path(folder)
    for taken in (root / SETTINGS_FILE, *root.glob("inbox/*"), *root.glob("held_back/*")):
        if taken.exists():
            raise InputError(f"{taken} exists already. Give a new folder for the simulated lender.")
    for month in simulation.months():
        place = root / ("held_back" if month.vintage == VINTAGES[-1] else "inbox")
        ending = f"{month.vintage:%Y-%m}.csv{'.gz' if compress else ''}"
        _write_csv(month.applications, place / f"applications_{ending}", compress)
        _write_csv(month.performance, place / f"performance_{ending}", compress)
    left_out = () if simulation.lifetime else _LIFETIME_KEYS
    lines = [line for line in _SETTINGS.splitlines() if not line.lstrip().startswith(left_out)]
    write_text(root / SETTINGS_FILE, "\n".join(lines).rstrip() + "\n")
    return root


def _write_csv(rows: pa.Table, path: Path, compress: bool) -> None:
    text = pa.BufferOutputStream()
    text.write(f"{','.join(rows.column_names)}\n".encode())
    csv.write_csv(rows, text, csv.WriteOptions(include_header=False, quoting_style="none"))
    content = text.getvalue()
    with replacing(path) as temporary:
        temporary.write_bytes(gzip.compress(content, 4, mtime=0) if compress else content)
