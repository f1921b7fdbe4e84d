"""The seed scan and the comparison of reject-inference methods, when they have been run."""

import pandas as pd

from credit_assets.errors import counted
from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import DECIMAL, PERCENT
from credit_assets.reports.document import Blocks, Chart, Charts, Notice, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.sections.validation import SAMPLE_COLOURS
from credit_assets.reports.vocabulary import SAMPLE_NAMES, heading_of
from credit_assets.warehouse.table import Staged


def seed_scan(facts: Facts) -> Blocks:
    scan = facts.staged("seed_summary")
    if scan is None or not scan.notes["spread"]:
        return
    yield seeds_sentence(scan)
    yield Charts([seed_chart(scan)])
    yield spread_table(scan)
    yield ReportTable("Seed scan", scan.rows, "Observed loans.", bars=["auc"], shown="workbook")
    yield from _remarks(scan)


def method_comparison(facts: Facts) -> Blocks:
    comparison = facts.staged("inference_comparison")
    if comparison is None:
        return
    if len(comparison.rows):
        yield comparison_sentence(comparison)
        yield Charts(comparison_charts(comparison))
        yield comparison_table(comparison)
    yield from _remarks(comparison)


def seeds_sentence(scan: Staged) -> str:
    seeds = counted(scan.rows["seed"].nunique(), "seed")
    return (
        f"The inference and the scorecard were refitted under {seeds} of the split. The spread is "
        "luck, so no seed is picked: the best would flatter the model."
    )


def seed_chart(scan: Staged) -> Chart:
    areas = scan.rows.pivot(index="seed", columns="sample", values="auc")
    configured = areas.index.isin(scan.rows.loc[scan.rows["configured"], "seed"])
    series = [Series(SAMPLE_NAMES[s], areas[s], "dots", SAMPLE_COLOURS[s]) for s in areas]
    for place, sample in enumerate(areas):
        name = "" if place else "Configured seed"
        series.append(Series(name, areas[sample].where(configured), "rings", charts.ORANGE))
    seeds = [str(seed) for seed in areas.index]
    drawing = charts.plot(seeds, series, DECIMAL, x_title="Seed", reach=())
    return Chart("AUC by seed", drawing, "Observed loans.", wide=True)


def spread_table(scan: Staged) -> ReportTable:
    figures = ["mean", "sd", "min", "max", "configured", "percentile"]
    rows = pd.DataFrame(scan.notes["spread"], columns=["metric", "sample", *figures])
    rows = rows[rows["metric"].isin(["auc", "ks"])].sort_values(["metric", "sample"])
    return ReportTable(
        "Spread over seeds",
        rows.assign(metric=rows["metric"].map(heading_of)).astype(dict.fromkeys(figures, float)),
        "Observed loans. The percentile says where the configured seed lies.",
        headings={"sd": "SD", "configured": "Configured seed"},
    )


def comparison_sentence(comparison: Staged) -> str:
    return (
        "Each method inferred hidden outcomes of approved loans, and was scored on the truth. None "
        "of them always beats using the approved alone (`none`). This project uses "
        f"`{comparison.notes['configured']}`."
    )


def comparison_charts(comparison: Staged) -> list[Chart]:
    rows, drawn = _by_method(comparison), []
    for measure, form, best in (
        ("auc", DECIMAL, "Higher"),
        ("bad_rate_error", PERCENT, "Nearer 0"),
    ):
        value, margin = rows[measure], 1.96 * rows[f"{measure}_se"]
        series = Series("", value, "dots", charts.BLUE, value - margin, value + margin)
        origin = value.iloc[0] if measure == "auc" else 0
        drawing = charts.bar_chart(rows["method"], [series], form, origin=origin)
        drawn.append(Chart(heading_of(measure), drawing, f"{best} is better. With 95% intervals."))
    return drawn


def comparison_table(comparison: Staged) -> ReportTable:
    rows = _by_method(comparison)
    if "gap_recovered_se" in rows:
        # A share of a gap that is itself within chance can be any number at all.
        rows.loc[rows["gap_recovered_se"] > 1, ["gap_recovered", "gap_recovered_se"]] = None
    return ReportTable(
        "Method comparison",
        rows,
        "Gap recovered: 0% is the approved-only model, and 100% one that saw every outcome; it is "
        "blank where that gap is too small to measure. "
        "Bad rate error: predicted less true, on the hidden loans. SE: standard error.",
        headings={
            "gap_recovered_se": "Gap SE",
            "auc_se": "AUC SE",
            "bad_rate_error_se": "Error SE",
        },
    )


def _by_method(comparison: Staged) -> pd.DataFrame:
    """`none` first, since the others are measured from it."""
    return comparison.rows.sort_values("method", key=lambda names: names.replace("none", ""))


def _remarks(staged: Staged) -> Blocks:
    if sentences := [*staged.notes.get("warnings", []), *staged.notes.get("messages", [])]:
        yield Notice("Notes", sentences)
