"""Joins the applications' scores, segments, labels and arrears into what monitoring reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.methods.inputs import Floats, as_floats
from credit_assets.methods.labels import mature_months
from credit_assets.methods.months import month_number, month_numbers
from credit_assets.models.gate import held_out
from credit_assets.models.model import Model
from credit_assets.models.monitoring import features
from credit_assets.models.monitoring.loans import SO_FAR, Signal, WatchedLoans, segment_values
from credit_assets.models.monitoring.segments import Standing
from credit_assets.models.registry import Registry
from credit_assets.pipeline.applications import decided_rows, joined
from credit_assets.pipeline.labels import Labelling, collapsed_vintages, labelled
from credit_assets.pipeline.scoring import rows_for
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings
from credit_assets.warehouse.table import Table

_AT_ONCE, _NEVER = np.float32(0), np.float32(np.inf)  # half the memory, and months stay exact


@dataclass(frozen=True)
class Watch:
    """`rows` are the approved, with `points`, `pd` and `held_out`, in the order of `labelling`.

    `fitted` and `recalibrated` are the vintages that the model has seen, as YYYY-MM.
    """

    rows: pd.DataFrame
    labelling: Labelling
    model: Model
    fitted: list[str]
    recalibrated: list[str]

    @cached_property
    def loans(self) -> WatchedLoans:
        booked, vintage = self.labelling.booked, self._vintage
        fitted, moved = (month_numbers(months) for months in (self.fitted, self.recalibrated))
        counted = ~self.rows[c.EXCLUDED].to_numpy(bool)[booked]
        trained = counted & np.isin(vintage, fitted)
        held_out = trained & self.rows["held_out"].to_numpy()[booked]
        return WatchedLoans(
            vintage=vintage,
            points=self.rows["points"].to_numpy()[booked],
            probability=self._of_booked(self.rows["pd"]),
            bin=self._bin,
            live=counted & (vintage > max([*fitted, *moved])),
            reference=counted & np.isin(vintage, moved) if len(moved) else trained,
            trained=trained,
            held_out=held_out if held_out.any() else trained,
            signals=self._labels() | self._arrears_so_far(),
            segments={
                name: segment_values(self.rows[name][booked])
                for name in self.labelling.settings.segment_columns
            },
        )

    @cached_property
    def collapsed(self) -> list[date]:
        settings = self.labelling.settings
        return [] if settings.labels.mob else collapsed_vintages(self.labelling.labels, settings)

    def standings(self) -> dict[str, Standing]:
        labelling, histories, found = self.labelling, self.labelling.histories, {}
        age, dpd_now = self._of_booked(histories.age), self._of_booked(histories.last_dpd)
        ended = self._of_booked(histories.last_mob) < age
        for name, mob, dpd in labelling.settings.labels.all:
            known, rates = self._of_booked(labelling.labels[name]), self._bin_rates(name)
            expected = np.full(len(age), np.nan) if rates is None else rates[self._bin]
            chance, bad = np.nan_to_num(expected, nan=0.05).clip(1e-4), known == 1
            if mob:
                bad |= np.isnan(known) & (self._of_booked(labelling.final_mob(dpd)) <= mob)
                left = (mob - age).clip(0, mob)
                # Rough, since only the shares count: the nearer the threshold, the likelier.
                can_pass = (dpd_now > 0) & (dpd_now + 31 * left > (dpd or 0))
                rolling = (dpd_now / ((dpd or 0) + 30)).clip(0.1, 0.9)
                chance = np.where(can_pass, rolling, chance * ((left + 0.1) / mob) ** 2)
                chance = np.where(ended & (left > 0), 0, chance)
            chance = np.where(np.isnan(known) & ~bad, chance, 0)
            found[name] = Standing(bad, chance, expected, self._weight)
        return found

    def _labels(self) -> dict[str, Signal]:
        """On mature vintages only. Files of finished loans alone make late ones look mature."""
        options, labels, found = self.labelling.settings.labels, self.labelling.labels, {}
        as_of = month_number(self.labelling.as_of)
        age = labels["age"].to_numpy()[self.labelling.booked]
        through = month_number(options.mature_through) if options.mature_through else None
        collapsed, stage = list(map(month_number, self.collapsed)), np.zeros(len(age), np.intp)
        for name, mob, _ in options.all:
            known = self._of_booked(labels[name])
            mature = mature_months(self._vintage, age, known, mob, as_of, through)
            sure = np.isin(self._vintage, np.setdiff1d(mature, collapsed), kind="table")
            onset = np.where(known == 1, _AT_ONCE, _NEVER)
            onset[~sure | np.isnan(known)] = np.nan
            factor = labels[c.stand_in(name)].to_numpy()
            weight = self._weight if (factor == 1).all() else self._weight * self._of_booked(factor)
            found[name] = Signal(onset, stage, weight, self._bin_rates(name))
        return found

    def _arrears_so_far(self) -> dict[str, Signal]:
        """They show trouble within months, since every month of every young loan counts."""
        labelling, options = self.labelling, self.labelling.settings.labels
        if options.from_closings:
            onsets = {"bad": labelling.final_mob(None)}
        elif options.from_panel and options.operator in (">", ">="):
            onsets = {"late": as_floats(labelling.optional("first_late_mob", np.nan), "mob")}
            onsets |= {f"dpd{dpd}": labelling.final_mob(dpd) for dpd in sorted(set(options.dpd))}
        else:
            return {}
        histories = labelling.histories
        longest = int(min(options.target_label.mob or 0, histories.horizon))
        stage = histories.age.clip(0, longest)
        left_early = labelling.departures.leaves & (histories.last_mob < stage)
        silent = np.isnan(histories.first_mob) | histories.starts_late | left_early | (stage == 0)
        booked, found = labelling.booked, {}
        stage, silent = stage[booked].astype(np.intp), silent[booked]
        for name, months in onsets.items():
            onset = np.where(months >= 0, months.astype(np.float32), _NEVER)[booked]
            onset[silent] = np.nan
            found[name + SO_FAR] = Signal(onset, stage, self._weight)
        return found

    def _of_booked(self, values: pd.Series | np.ndarray) -> Floats:
        return np.asarray(values, float)[self.labelling.booked]

    def _bin_rates(self, label: str) -> Floats | None:
        table = self.model.overdue.by_bin
        return table.predicted(label) if label in table.labels else None

    @cached_property
    def _vintage(self) -> np.ndarray:
        return month_numbers(self.labelling.outcomes[c.VINTAGE])[self.labelling.booked]

    @cached_property
    def _weight(self) -> Floats:
        return self._of_booked(self.labelling.outcomes["weight"])

    @cached_property
    def _bin(self) -> np.ndarray:
        feature, layout = self.model.overdue.feature, self.model.overdue.by_bin.layout
        codes = layout.codes(self.rows[feature], feature)[self.labelling.booked]
        return codes.astype(np.intp) % len(layout.names_by_code)


def load_watch(
    approved: Table,
    loan_outcomes: Table,
    scores: Table,
    model: Model,
    registry: Registry,
    settings: Settings,
    as_of: date,
) -> Watch:
    rows = rows_for(model, [approved], [c.VINTAGE, c.SPLIT_KEY, c.EXCLUDED], model.overdue.features)
    if segments := [name for name in settings.segment_columns if name not in rows]:
        rows[segments] = decided_rows([approved], segments)[segments]
    rows[["points", "pd"]] = joined(rows, scores, ["points", "pd"], "approved")[["points", "pd"]]
    rows["held_out"] = held_out(rows, model.id, registry, settings)
    fitted = registry.fitted_vintages(model.id)
    labelling = labelled(loan_outcomes, settings, as_of, rows[c.ID])
    return Watch(rows, labelling, model, fitted, registry.recalibrated_vintages(model.id))


def bin_sums(
    tables: Sequence[Table], model: Model, segments: Mapping[str, pd.Categorical] | None = None
) -> pd.DataFrame:
    card = model.scorecard
    rows = rows_for(model, tables, [c.VINTAGE, c.DECISION, c.SAMPLING_WEIGHT], card.features_)
    return features.bin_sums(rows, card, segments)


def load_segments(tables: Sequence[Table], settings: Settings) -> dict[str, pd.Categorical]:
    """Each application's value of each segment, in the order of `decided_rows`."""
    rows = decided_rows(tables, settings.segment_columns)
    return {name: segment_values(rows[name]) for name in settings.segment_columns}


def segments_of_panel(
    panel: pa.Table, approved: Table, segments: Mapping[str, pd.Categorical]
) -> dict[str, pd.Categorical]:
    """Each performance row's values. A row of no approved loan has none."""
    if not segments:
        return {}
    loan = pc.index_in(panel[c.ID], approved.arrow([c.ID], by=[c.ID])[c.ID]).fill_null(-1)
    return {
        name: values.take(loan.to_numpy(), allow_fill=True) for name, values in segments.items()
    }
