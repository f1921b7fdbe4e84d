"""Where to set the cut-off, and who would be swapped in and out."""

from typing import Any

from credit_assets.models.evaluation import Evaluation
from credit_assets.reports import charts
from credit_assets.reports.charts import Series
from credit_assets.reports.document import Blocks, Chart, Charts, Heading, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.formats import PERCENT, listed

_BAND = ["bad_rate", "bad_rate_low", "bad_rate_high"]


def cutoffs(facts: Facts) -> Blocks:
    evaluation = facts.evaluation
    table, samples = evaluation.cutoffs, listed(f"`{s}`" for s in evaluation.notes["judged_on"])
    has_rejects = bool(table["inferred_weight"].any())
    low, high = evaluation.notes["odds_band"]
    series = [Series("Observed loans", table["observed_bad_rate"], colour=charts.BLUE)]
    if has_rejects:
        yield (
            f"What approving at or above each score would have given in {samples}. Past rejects "
            f"have only inferred outcomes, so the band takes their odds of bad at {low:g} to "
            f"{high:g} times the inferred. That is an assumption."
        )
        if facts.provenance["settings"]["columns"]["knock_out"]:
            yield "Knock-outs are refused at any score."
        whole, lower, upper = (table[name] for name in _BAND)
        series.append(Series("With inferred rejects", whole, "line", charts.ORANGE, lower, upper))
        columns = [
            "observed_bads",
            "observed_bad_rate",
            "inferred_bads",
            "inferred_bad_rate",
            *_BAND,
        ]
    else:
        yield f"What approving at or above each score would have kept of the loans in {samples}."
        columns = ["observed_bads", "observed_bad_rate"]
    drawing = charts.plot(
        table["approval_rate"].to_numpy(),
        series,
        x_form=PERCENT,
        x_title="Approval rate" if has_rejects else "Share of loans kept",
        height=280,
    )
    yield Charts([Chart("Bad rate of the approved book", drawing, wide=True)])
    yield ReportTable(
        "Cut-off table",
        table[["cutoff", "approval_rate", *columns]],
        f"Applications of {samples} with an observed or inferred outcome.",
        bars=["approval_rate"],
        headings={} if has_rejects else {"approval_rate": "Share of loans kept"},
    )
    if evaluation.notes["swap"]:
        yield from _swap_set(evaluation)


def _swap_set(evaluation: Evaluation) -> Blocks:
    swap, groups = evaluation.notes["swap"], evaluation.swaps
    rate = PERCENT.text
    yield Heading("Who would be swapped")
    yield (
        f"Approving the same {rate(swap['approval_rate'])} of applications by the new score means "
        f"a cut-off of {swap['cutoff']:.0f} points. The book's bad rate would go from "
        f"{rate(swap['bad_rate_before'])}, observed, to {rate(swap['bad_rate_after'])}, partly "
        f"inferred ({rate(swap['bad_rate_after_low'])} to {rate(swap['bad_rate_after_high'])} over "
        f"the band). {_margin(swap, evaluation.notes['odds_band'][1])}"
    )
    band = groups[_BAND[1:]].where(groups["inferred_weight"] > 0)
    yield ReportTable(
        "Swap set",
        groups[["group", "share", "weight", "observed_bad_rate", "inferred_bad_rate"]].join(band),
        "Swapped out: approved then, refused now. Swapped in: rejected then, approved now.",
        bars=["share"],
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
