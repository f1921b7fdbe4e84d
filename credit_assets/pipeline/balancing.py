"""The rows that the scorecard's coefficients are fitted on, when `balance` names a method."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from credit_assets.errors import InputError, in_setting, setting_error
from credit_assets.methods.inputs import Floats, one_of
from credit_assets.methods.sampling import balancer as balancing
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings

_KEYS = ("target_rate", "n_neighbors", "random_state")


class Balanced(NamedTuple):
    """Rows with the columns of `ins_sample`, the adaptation factor of each, and what was done."""

    rows: pd.DataFrame
    factors: Floats
    messages: list[str]


def balance(ins: pd.DataFrame, factors: Floats, settings: Settings) -> Balanced:
    """Resample the observed loans, so that the bads hold `target_rate` of all the adapted weight.

    A reject's good and bad rows are one application with the same features, so each would be the
    other's nearest neighbour, and dropping one would turn a probability into a certainty. Both
    stay, and the one in the resized class has its weight multiplied by that class's factor.
    """
    balancer = check_settings(settings)
    if balancer is None:
        return Balanced(ins, factors, [])
    inferred = ins[c.INFERRED].to_numpy(bool)
    observed, rejects = np.flatnonzero(~inferred), np.flatnonzero(inferred)
    bad, weights = ins[c.BAD].to_numpy(np.int8), ins[c.WEIGHT].to_numpy() * factors
    observed_totals = balancing.class_totals(bad[observed], weights[observed])
    if not observed_totals.all():
        raise setting_error("balance", "`ins` needs both good and bad loans. Remove it.")

    class_factors = np.ones(2)
    if balancer.method not in balancing.CLEANERS:
        totals = balancing.class_totals(bad, weights)
        changed, factor = balancing.class_to_change(totals, balancer.target_rate, balancer.method)
        class_factors[changed] = factor
        balancer.set_params(target_rate=_bad_rate(observed_totals * class_factors))
    features = ins[list(settings.features)]
    loans = features.take(observed), bad[observed], weights[observed]
    resampled, _ = balancer.resample_quietly(*loans)

    sources = np.append(observed[balancer.sample_indices_], rejects)
    new_weights = np.append(balancer.sample_weight_, weights[rejects] * class_factors[bad[rejects]])
    totals = balancing.class_totals(bad[sources], new_weights)
    if not totals.all():
        raise setting_error(
            "balance",
            f"`{balancer.method}` leaves `ins` with one class only. Choose another method.",
        )
    rows = ins.take(sources).reset_index(drop=True)
    rows[c.WEIGHT] = new_weights / factors[sources]
    if balancer.synthetic_.any():
        rows[features.columns] = pd.concat([resampled, features.take(rejects)], ignore_index=True)
    messages = [
        *balancer.warnings_,
        f"Balancing by `{balancer.method_}` turned {len(observed):,} observed loans into "
        f"{len(resampled):,} rows, for a bad rate of {_bad_rate(totals):.1%} while fitting. "
        "`pd` is corrected back to the true rate.",
    ]
    return Balanced(rows, factors[sources], messages)


def _bad_rate(totals: Floats) -> float:
    return float(totals[1] / totals.sum())


def check_settings(settings: Settings) -> balancing.SampleBalancer | None:
    """Gives the balancer that they describe, if any."""
    section = settings.balance
    section.refuse_other_parameters("balance", _KEYS)
    with in_setting("balance"):
        if "method" not in section.model_fields_set:
            raise InputError(f"`method` is missing. Choose from: {', '.join(balancing.METHODS)}.")
        method = one_of(section.method, ("none", *balancing.METHODS), "method", balancing.ALIASES)
        if method == "none":
            return None
        balancer = balancing.SampleBalancer(
            method, special_values=settings.special_values, **section.parameters
        )
        balancing.check_parameters(balancer)
    # Fresh entropy would give another model at every run.
    if balancer.random_state is None:
        balancer.set_params(random_state=settings.split.seed % 2**32)
    return balancer
