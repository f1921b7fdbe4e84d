"""Assets that test the training choices. They run only when asked, and change no model."""

from collections.abc import Sequence

from credit_assets.assets.tables import Parts, table_by_seed, whole_table
from credit_assets.pipeline import inference, seeds, training
from credit_assets.pipeline.run import ProjectRun
from credit_assets.warehouse.table import Staged


@table_by_seed
def seed_scan(run: ProjectRun, keys: Sequence[str]) -> Parts:
    """AUC and KS per sample, with the inference and the scorecard refitted under another split."""
    wanted = [int(key) for key in keys]
    scans = seeds.scan_seeds_of(run.applications, wanted, run.settings, training.earlier_bins(run))
    for done, (seed, metrics) in enumerate(scans, start=1):
        run.progress(f"Scanned seed {seed} ({done} of {len(keys)})")
        yield str(seed), metrics


@whole_table
def seed_summary(run: ProjectRun) -> Staged:
    """The seeds scanned so far, with the configured one marked. It shows luck; it picks no seed."""
    run.drop_obsolete("seed_scan")
    return seeds.summarise_seeds(run.warehouse["seed_scan"].frame(), run.settings)


@whole_table
def inference_comparison(run: ProjectRun) -> Staged:
    """How well each reject-inference method recovers hidden outcomes of this project's loans."""
    return inference.compare_methods(run.applications, run.settings, run.progress)
