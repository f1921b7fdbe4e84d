"""The draft as commented YAML, and what `init` prints about it."""

import glob
import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path

from credit_assets.errors import counted
from credit_assets.intake.draft.features import Candidate
from credit_assets.intake.draft.roles import Draft
from credit_assets.intake.draft.samples import Layout
from credit_assets.project.folder import SETTINGS_FILE
from credit_assets.project.loading import FILL_IN

_ROLES = {
    "id": "one for each application",
    "date": "its month is the vintage",
    "customer": "keeps a customer's applications in one sample",
    "amount": "for rates by amount",
    "weight": "the sampling weight; 1 in files that lack it",
    "old_score": "what the past decisions were based on",
    "random_approval": "approved at random, although the policy said no",
    "knock_out": "declined by a policy rule",
    "loan_id": "the key in the performance files",
    "closed": "when the loan ended",
    "rate": "per cent a year",
    "loss": "money lost on a bad loan, after recoveries",
    "booked": "MOB 0 is this month",
    "dpd": "days past due, in the performance files",
    "mob": "months on book",
    "snapshot": "the date that a performance row reports on",
}
_OPTIONS = {
    "missing": "these stand for an empty cell",
    "values": "the days past due that each band stands for",
    "key": "each application takes the row with its value of this",
    "dated": "the latest row on or before the application's date is taken",
}
_QUESTIONS = {
    "date_format": 'such as "%d/%m/%Y" if the day is first, or "%m/%d/%Y" if the month is',
    "dated": "the column that dates each row. Without one, delete this line, and give each key "
    "only one row",
}
_WHICH_CONSTANT = (
    ", such as approved, rejected or 2024-01; or `rename` the column that has it. If these rows "
    "are not applications to learn from, delete this source"
)
_LABELS = {
    "mob": "months on book by which a loan is judged",
    "dpd": "bad means ever more than this many days past due",
    "pending": "no label yet",
    "written_off": "statuses that count as bad",
}


def draft_text(draft: Draft, features: Sequence[Candidate]) -> str:
    notes = draft.notes
    sections = [
        ["# Drafted from the files in inbox/. Every line is a guess from their names and values."],
        [_line("vintages", draft.vintages, notes.get("vintages"))],
        [_line("as_of", draft.as_of, "by when the DPD columns were known")] if draft.as_of else [],
        *(
            [f"{kind}:", *(line for layout in own for line in _source(layout, draft.layouts))]
            for kind, own in (
                ("applications", draft.applications),
                ("performance", draft.performance),
                ("joins", draft.joins),
            )
            if own
        ),
        _section("columns", _roles(draft), notes, _ROLES),
        _section("decisions", draft.decisions, notes, {"other": "neither trained on nor scored"}),
        _section("labels", draft.labels, notes, _LABELS),
        list(_features(features, draft.columns.get("old_score"))),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def report(folder: Path, draft: Draft, features: Sequence[Candidate], text: str) -> str:
    files = sum(len(layout.paths) for layout in draft.layouts)
    kept = [feature.name for feature in features if not (feature.left_out or feature.doubt)]
    left = [feature.name for feature in features if feature.left_out]
    lines = [
        f"Drafted {folder / SETTINGS_FILE} from {counted(files, 'file')}, now in its inbox/.",
        *_wrapped("Columns", [f"{role} = {name}" for role, name in _roles(draft).items()]),
        *_wrapped("Features", kept),
        *_wrapped("Left out, each with its reason", left),
        *(f"Check `{key}`: {note}." for key, note in draft.notes.items()),
    ]
    marked = [f"  line {n}: {x.strip()}" for n, x in enumerate(text.split("\n"), 1) if FILL_IN in x]
    if marked:
        lines += [f"The files don't tell everything. Replace {FILL_IN} on:", *marked]
    return "\n".join([*lines, f"Read the draft through, then: credit-assets run {folder}"])


def _wrapped(title: str, items: Sequence[str]) -> list[str]:
    """Lines break between the items only."""
    text = ", ".join(item.replace(" ", "\xa0") for item in items) or "none"
    lines = textwrap.wrap(f"{title}: {text}.", 100, subsequent_indent="  ", break_on_hyphens=False)
    return [line.replace("\xa0", " ") for line in lines]


def _roles(draft: Draft) -> dict[str, str]:
    return {role: FILL_IN if role in draft.asked else name for role, name in draft.columns.items()}


def _section(
    name: str, values: Mapping[str, object], notes: Mapping[str, str], meanings: Mapping[str, str]
) -> list[str]:
    lines = [
        "  " + _line(k, v, notes.get(f"{name}.{k}", meanings.get(k))) for k, v in values.items()
    ]
    return [_commented(f"{name}:", notes.get(name)), *lines] if lines else []


def _source(layout: Layout, layouts: Sequence[Layout]) -> Iterator[str]:
    """Numbers in names become `*`, so that next month's file is taken in too."""
    names = [glob.escape(path.name) for path in layout.paths]
    patterns = sorted({re.sub(r"\d[\d_-]*(?!bdat$)", "*", name) for name in names})
    others = [path.name for other in layouts if other is not layout for path in other.paths]
    if any(fnmatch(name, pattern) for name in others for pattern in patterns):
        patterns = names
    files = [f"inbox/{pattern}" for pattern in patterns]
    yield "  - " + _line("files", files[0] if len(files) == 1 else files)
    if layout.rename:
        yield "    " + _line("rename", layout.rename)
    if layout.constants:
        hint = _WHICH_CONSTANT * (FILL_IN in layout.constants.values())
        yield "    " + _line("set", layout.constants, f"the same for every row{hint}")
    for key, value in layout.options.items():
        if key == "header":
            hint = f"the first line is data: name its {len(value)} columns, or write {_yaml(value)}"
            yield "    " + _line(key, [FILL_IN], hint)
        elif key in layout.unsure:
            yield "    " + _line(key, FILL_IN, f"{layout.unsure[key]} {_yaml(value)}")
        else:
            yield "    " + _line(
                key, value, _QUESTIONS[key] if value == FILL_IN else _OPTIONS.get(key)
            )


def _features(features: Sequence[Candidate], old_score: str | None) -> Iterator[str]:
    yield _commented("features:", "only these reach a model; each must be known when applying")
    if all(feature.left_out for feature in features):
        yield "  " + _line(FILL_IN, FILL_IN, "a column, and `number` or `category`")
    for name, kind, special, left_out, doubt in sorted(features, key=lambda f: bool(f.left_out)):
        value = {"type": kind, "special": special} if special else kind
        note = left_out or ("these look like codes, so each gets its own bin" if special else None)
        if name == old_score and not note:
            note = "also `columns.old_score`; delete this line if the new model is to replace it"
        if doubt:
            value = FILL_IN
            note = f"{doubt}. Delete this line, or if it is known when applying write {kind}"
        yield ("  # " if left_out else "  ") + _line(name, value, note)


def _line(key: str, value: object, note: str | None = None) -> str:
    return _commented(f"{_yaml(key)}: {_yaml(value)}", note)


def _commented(line: str, note: str | None) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in note or "")
    return f"{line:<36}  # {printable}" if note else line


def _yaml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if not isinstance(value, str):
        return f"{value:.15g}"
    plain = re.fullmatch(r"[^\W\d]([\w ./*-]*[\w*])?|\d{4}-\d\d|0|[1-9]\d*", value)
    if plain and value != "null":
        return value
    return json.dumps(value, ensure_ascii=not value.isprintable())
