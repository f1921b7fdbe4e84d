"""The cut-offs of the held-out samples, and how far they hang on what the rejects would do."""

from typing import Any, Literal

from credit_assets.errors import listed
from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import PERCENT
from credit_assets.models.evaluation import Evaluation
from credit_assets.reports.document import Blocks, Chart, Charts, ReportTable
from credit_assets.reports.facts import Facts

_RANGE = ["bad_rate", "bad_rate_low", "bad_rate_high"]


def sensitivity(facts: Facts) -> Blocks:
    evaluation = facts.evaluation
    table, notes = evaluation.cutoffs, evaluation.notes
    yield (
        f"What approving at or above each score would have given in {_samples(evaluation)}, at "
        "the level of risk of those vintages. Choose a cut-off from the monthly report, which "
        "shows recent applicants at today's level."
    )
    yield _range(evaluation)
    whole, lower, upper = (table[name] for name in _RANGE)
    series = [Series("Observed loans", whole, "line", charts.BLUE, lower, upper)]
    if has_rejects := bool(table["inferred_weight"].any()):
        series = [
            Series("Observed loans", table["observed_bad_rate"]),
            Series("With inferred rejects", whole, "line", charts.ORANGE, lower, upper),
        ]
    x_title = "Approval rate" if has_rejects else "Share of loans kept"
    drawing = charts.plot(
        table["approval_rate"].to_numpy(), series, x_form=PERCENT, x_title=x_title
    )
    yield Charts([Chart("Bad rate of the approved book", drawing, wide=True)])
    if swap := notes["swap"]:
        rate = PERCENT.text
        yield (
            f"Approving the same {rate(swap['approval_rate'])} of applications by the new score "
            f"means a cut-off of {swap['cutoff']:.0f} points. The book's bad rate would go from "
            f"{rate(swap['bad_rate_before'])}, observed, to {rate(swap['bad_rate_after'])}, partly "
            f"inferred ({rate(swap['bad_rate_after_low'])} to "
            f"{rate(swap['bad_rate_after_high'])}). {_margin(swap, notes['odds_band'][1])}"
        )
    yield from held_out_tables(evaluation, "open")


def held_out_tables(evaluation: Evaluation, shown: Literal["open", "workbook"]) -> Blocks:
    table, groups = evaluation.cutoffs, evaluation.swaps
    has_rejects = bool(table["inferred_weight"].any())
    parts = ["observed_bad_rate", "inferred_bads", "inferred_bad_rate"] * has_rejects
    yield ReportTable(
        "Cut-offs at training",
        table[["cutoff", "approval_rate", "observed_bads", *parts, *_RANGE]],
        f"Applications of {_samples(evaluation)} with an observed or inferred outcome.",
        bars=["approval_rate"],
        shown=shown,
        headings={} if has_rejects else {"approval_rate": "Share of loans kept"},
    )
    if evaluation.notes["swap"]:
        rates = ["observed_bad_rate", "inferred_bad_rate", *_RANGE[1:]]
        yield ReportTable(
            "Swap set at training",
            groups[["group", "share", "weight", *rates]],
            "Swapped out: approved then, refused now. Swapped in: rejected then, approved now.",
            bars=["share"],
            shown=shown,
        )


def _samples(evaluation: Evaluation) -> str:
    return listed(f"`{sample}`" for sample in evaluation.notes["judged_on"])


def _range(evaluation: Evaluation) -> str:
    (low, high), basis = evaluation.notes["odds_band"], evaluation.notes.get("odds_band_basis")
    chance = "The range holds the 95% interval of the observed loans' rate."
    if basis is None:
        chance = "The release that trained this model left sampling error out of the range."
    if not evaluation.cutoffs["inferred_weight"].any():
        return f"No reject was inferred, so there is no band on the rejects. {chance}"
    why = (
        "as random approvals measured" if basis == "random approvals" else "which is an assumption"
    )
    return (
        f"{chance} It takes the rejects' odds of bad at {low:.2f} to {high:.2f} times the "
        f"inferred, {why}."
    )


def _margin(swap: dict[str, Any], highest: float) -> str:
    factor = swap["break_even_factor"]
    if factor is None:
        return ""
    if factor <= 1:
        return "There is no gain: those swapped in look no better than those swapped out."
    place = (
        "within the band, so the gain is not assured" if factor <= highest else "beyond the band"
    )
    return (
        f"The gain vanishes if those swapped in have {factor:.2f} times their inferred odds of "
        f"bad, which is {place}."
    )
