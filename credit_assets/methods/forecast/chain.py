"""How likely each month's move between states is, learned from every vintage, young ones too."""

import numpy as np
from scipy.special import expit, logit

from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.book import Book
from credit_assets.methods.forecast.loans import Codes, sums
from credit_assets.methods.forecast.mixed_logit import Effect, MixedLogit, SparseDesign
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags

# The kinds of slip: a first missed payment, a later one, a roll from the first arrears bucket, a
# roll from a deeper one, and skipping one bucket or more within a single step.
_FIRST_MISS, _LATER_MISS, _ROLL, _DEEP_ROLL, _SKIP, _FURTHER_SKIP = _KINDS = range(6)
_USUAL_CHANCES = np.array([0.03, 0.03, 0.4, 0.6, 0.01, 0.5])  # they count as half a loan
# How much of its vintage's level reaches each kind, until the data says otherwise.
_USUAL_LOADINGS = np.array([1, 0.9, 0.4, 0.3, 0.4, 0.2])
# The data may tilt that from misses to rolls, and move single kinds. The loadings of a first miss
# and a first roll keep their sum, since the level's own scale already says how large it is.
_TILT = 0.3 * np.array([-1, -1, 1, 0.8, 0.8, 0.4])
_LOADING_COVARIANCE = np.outer(_TILT, _TILT) + np.diag([0.01, 0.25, 0.01, 0.25, 0.3, 0.3]) ** 2
_MEMORY_MONTHS = 36  # mature vintages older than this have no say
_BORROWED_LOANS = 20  # how much a state's moves at other ages count in its moves at one age
_ONSET_MONTHS = 7
_SLOPE_RIDGE = 6
_SHARED_TERMS = slice(-6, -1)  # those of the design that a loading scales
_MAX_ROUNDS = 30
_SETTLED = 0.7  # the fit ends with a step shorter than this many standard errors


class Chain:
    """A Markov chain over `book.states`, fitted on the moves reported up to the month `as_of`.

    A loan slips past each next bucket's edge with a probability whose log-odds are

        base(state, edge) + age(kind, MOB) + slopes(kind)·(risk, size) + mix·mean risk(vintage)
        + loading(kind)·(level(vintage) + economy(month)) + rolls(vintage) + tilt(vintage)·log age

    `level` is a random walk across vintages, plus a trend and independent noise. `rolls` is a
    walk that only loans in arrears feel, and `tilt` lets a vintage's early months differ from its
    late ones. `economy` is two fading series over calendar months, a brief one and one of years.
    `mix` allows for a score that ranks a vintage's loans, but drifts from one vintage to the next.
    A loan that does not slip stays, cures or falls silent, as often as others did from its state at
    its age.
    """

    def __init__(self, book: Book, as_of: int, present: Flags, lifelong: bool = False) -> None:
        """`present` marks the cohorts to learn from and to forecast.

        A `lifelong` chain looks years ahead. It expects the economy of the last twelve months to go
        on, rather than that of the latest or of all, and young vintages to age as the latest did.
        """
        self.book, self.steps_taken = book, book.steps_taken(as_of)
        months = book.loans.months[book.vintage]
        latest = months[present].max()
        oldest = (
            min(as_of - book.mobs[-1], months[present & (self.steps_taken > 0)].max())
            - _MEMORY_MONTHS
        )
        self.cohorts = np.flatnonzero(present & (months > oldest))
        self.vintages = np.arange(months[self.cohorts].min(), latest + 1)
        self._months = np.arange(self.vintages[0], max(as_of, latest) + book.mobs[-1] + 1)
        self._lifelong = lifelong
        self._list_slips()
        self.knot, self.clock = _age_knots(len(book.mobs))

        # Weights are scaled to carry as much information as loans of equal weight would.
        weight = book.weight[0, self.cohorts]
        unit = book.squared_weight[self.cohorts].sum() / weight.sum()
        reported = np.arange(len(book.mobs))[:, None] < self.steps_taken[self.cohorts]
        step, place = np.nonzero(reported)
        moves = book.moves[step, self.cohorts[place]] / unit
        self._count_other_moves(step, moves.sum(axis=1))
        self._trace_slips()
        self._standardise_traits(weight)
        row, slip, trials, events = self._count_slips(moves)
        self._fit(step[row], self.cohorts[place[row]], slip, trials, events)

    def _list_slips(self) -> None:
        """A slip is a state and the bucket whose far edge the loan passes."""
        states = self.book.states
        passable = states.at_risk[:, None] & (np.arange(states.top) >= states.latest[:, None])
        self.source, self.edge = np.nonzero(passable)
        latest, worst = states.latest[self.source], states.worst[self.source]
        skipped = self.edge - latest
        self.kind = np.select(
            [skipped > 1, skipped == 1, latest > 1, latest == 1, worst > 0],
            [_FURTHER_SKIP, _SKIP, _DEEP_ROLL, _ROLL, _LATER_MISS],
            _FIRST_MISS,
        )
        self.is_miss = self.kind <= _LATER_MISS
        self._passage = np.unique(latest * states.top + self.edge, return_inverse=True)[1]

    def _count_other_moves(self, step: Codes, moves: Floats) -> None:
        """Set `otherwise`: by step, the chances of going from state to state without a slip."""
        states, report = self.book.states, np.arange(self.book.states.reports)
        slips = (report > states.latest[:, None]) & (report != states.silence)
        counts = np.zeros((len(self.book.mobs), *slips.shape))
        np.add.at(counts, step, moves * ~(slips & states.at_risk[:, None]))

        def shares(seen: Floats, usual: Floats, borrowed: float) -> Floats:
            return (seen + borrowed * usual) / (seen.sum(axis=-1, keepdims=True) + borrowed)

        unchanged = report == np.where(states.silent, states.silence, states.latest)[:, None]
        alike = (states.latest[:, None] == states.latest) & (
            states.silent[:, None] == states.silent
        )
        chances = shares(alike @ counts.sum(axis=0), unchanged, 0.01)
        chances = shares(counts.sum(axis=0), chances, _BORROWED_LOANS)
        chances = shares(counts, chances, _BORROWED_LOANS)
        self.otherwise = np.einsum("tsr,srn->tsn", chances, np.eye(states.count)[states.next])

    def _trace_slips(self) -> None:
        """Each slip takes a loan from where it would have ended otherwise to one bucket further."""
        states, source, edge = self.book.states, self.source, self.edge
        in_state = np.eye(states.count)
        self.leaves = in_state[source]
        before = np.where(
            (edge == states.latest[source])[:, None],
            self.otherwise[:, source],
            in_state[states.next[source, edge]],
        )
        self.shift = in_state[states.next[source, edge + 1]] - before
        self.leads_to = ((source[:, None] == source) & (edge[:, None] <= edge)).astype(float)

    def _standardise_traits(self, weight: Floats) -> None:
        seen = self.book.traits[0][:, self.cohorts]
        centre = (seen * weight).sum(axis=(1, 2), keepdims=True) / weight.sum()
        variance = ((seen - centre) ** 2 * weight).sum(axis=(1, 2), keepdims=True) / weight.sum()
        self.centre, self.spread = centre, np.sqrt(variance) + 1e-6
        self.traits = (self.book.traits - centre) / self.spread
        held = self.book.weight[0]
        risk = (self.traits[0, 0] * held).sum(axis=1)
        self._mean_risk = np.nan_to_num(ratio(risk, held.sum(axis=1)))

    def _count_slips(self, moves: Floats) -> tuple[Codes, Codes, Floats, Floats]:
        """Each row of `moves` and slip that was open to some loan, with its trials and events."""
        # reached[..., b] counts the loans whose report was bucket b or worse.
        reached = moves[..., self.book.states.top :: -1].cumsum(axis=-1)[..., ::-1]
        trials = np.where(
            self.kind < _SKIP,
            moves.sum(axis=-1)[..., self.source],
            reached[..., self.source, self.edge],
        )
        row, slip = np.nonzero(trials.any(axis=1))
        events = reached[row, :, self.source[slip], self.edge[slip] + 1]
        return row, slip, trials[row, :, slip], events

    def _fit(self, step: Codes, cohort: Codes, slip: Codes, trials: Floats, events: Floats) -> None:
        passages = self._passage.max() + 1
        hits, tries = (
            np.bincount(self._passage[slip], counts.sum(axis=1), passages)[self._passage]
            for counts in (events, trials)
        )
        self._base = logit((hits + 0.5 * _USUAL_CHANCES[self.kind]) / (tries + 0.5))
        self.slopes = np.zeros((len(self.centre), len(_KINDS)))
        self.model = MixedLogit(self._effects(passages))
        self.dispersion = 1.0
        traits, peers = self.traits[0][:, cohort], step * len(self.kind) + slip
        for done in range(_MAX_ROUNDS):
            design = self.design(step, cohort, slip)
            chance = self.chances(design, slip, traits)
            residual = (events - trials * chance) / self.dispersion
            information = trials * chance * (1 - chance) / self.dispersion
            by_row = residual.sum(axis=1), information.sum(axis=1)
            moved = self.model.step(design, *by_row, *self._loading_pull(design, by_row[1]))
            self._update_slopes(self.kind[slip], traits, residual, information)
            if done >= 3:  # until then, the residuals are mostly misfit
                self.dispersion = max(1, self.dispersion * _pearson(peers, *by_row))
                if moved < _SETTLED:
                    break

    def _effects(self, passages: int) -> dict[str, Effect]:
        vintages, months = len(self.vintages), len(self._months)
        age = Effect.random_walk(self.clock, 0.3)
        loading = Effect(np.linalg.inv(_LOADING_COVARIANCE), 1)
        if self.book.states.top == 1:
            # Write-offs alone go from none to their full rate within the first months. Were that
            # leap to set how rough the whole curve is, age would take up the calendar's changes.
            ticks = np.diff(self.clock, prepend=0)
            ticks[2 : _ONSET_MONTHS + 1] *= 100
            age = Effect.random_walk(ticks.cumsum(), 0.1)
            # With one kind of slip, a loading and the level's scale can't be told apart.
            loading = Effect.independent(len(_KINDS), 1e-4)
        effects = {
            "passage": Effect.independent(passages, 2),
            "history": Effect.independent(len(self.kind), 0.5),
            **{f"age {kind}": age for kind in range(self.kind.max() + 1)},
            "level": Effect.random_walk(self.vintages, 0.1),
            "trend": Effect.trend(vintages, 0.01, memory=0.9),
            "noise": Effect.independent(vintages, 0.02, learned=True),
            "rolls": Effect.random_walk(self.vintages, 0.02),
            "tilt": Effect.fading(vintages, 0.2, memory=0.9),
            "mix": Effect.independent(1, 0.3),
            "economy": Effect.fading(months, 0.06, memory=0.2),
            "cycle": Effect.fading(months, 0.2, memory=0.95),
            "ageing": Effect.independent(len(_KINDS), 0.3),  # a trend that outlasts the ages seen
            "loading": loading,
        }
        if self._lifelong:
            reported = self.book.start + self.book.mobs[self.steps_taken - 1]
            coming = reported[self.cohorts].max() + 1 - self._months[0]
            effects["tilt"] = Effect.random_walk(self.vintages, 0.1)
            effects["economy"] = Effect.fading(months, 0.03, memory=0.4)
            effects["cycle"] = Effect.fading(months, 0.2, memory=0.99, restart=coming)
        return effects

    def design(
        self, step: Codes, cohort: Codes, slip: Codes, at_booking: bool = False
    ) -> SparseDesign:
        """The derivatives of these slips' log-odds by the model's coefficients.

        `at_booking` gives what was to be expected then: the loans do as those of a year before did,
        and the economy stays as it was.
        """
        book, model, kind = self.book, self.model, self.kind[slip]
        vintage = book.loans.months[book.vintage[cohort]] - self.vintages[0]
        month = book.start[cohort] - self._months[0]
        if at_booking:
            vintage = np.maximum(vintage - 12, 0)
        else:
            month += book.mobs[step]
        month = month.clip(0, len(self._months) - 1)
        shared = (model["level"] + model["trend"] + model["noise"])[vintage]
        shared += (model["economy"] + model["cycle"])[month]
        loading = (_USUAL_LOADINGS + model["loading"])[kind]
        return model.design(
            [
                ("passage", self._passage[slip], 1),
                ("history", slip, 1),
                ("age 0", kind * len(self.clock) + self.knot[step], 1),  # the curves are adjacent
                ("rolls", vintage, kind >= _ROLL),
                ("tilt", vintage, np.log((book.mobs + 6) / 12)[step] * _USUAL_LOADINGS[kind]),
                ("mix", 0 * cohort, self._mean_risk[cohort] * _USUAL_LOADINGS[kind]),
                ("ageing", kind, np.log(np.maximum(book.mobs / 12, 1))[step]),
                ("cycle", month, loading),
                ("economy", month, loading),
                ("noise", vintage, loading),
                ("trend", vintage, loading),
                ("level", vintage, loading),
                ("loading", kind, shared),
            ]
        )

    def log_odds(self, design: SparseDesign, slip: Codes) -> Floats:
        """By row of `design`, for a loan of average traits."""
        # The last term is a derivative only: the product of loading and level is in the others.
        terms = SparseDesign(design.columns[:-1], design.values[:-1])
        return self._base[slip] + terms.times(self.model.mean)

    def chances(self, design: SparseDesign, slip: Codes, traits: Floats) -> Floats:
        """The slips' probabilities, by row of `design` and segment."""
        own = np.einsum("tr,trs->rs", self.slopes[:, self.kind[slip]], traits)
        return expit(self.log_odds(design, slip)[:, None] + own)

    def reach(self, chance: Floats) -> Floats:
        """The chance of each slip and of all those before it. Slips lie along the last axis."""
        return np.exp(np.log(chance.clip(1e-300)) @ self.leads_to)

    def _loading_pull(self, design: SparseDesign, information: Floats) -> tuple[Floats, Floats]:
        """The levels are uncertain; left out, that would inflate the loadings of noisy kinds."""
        covariance, size = self.model.covariance, self.model.size
        scaled, loading = design.columns[_SHARED_TERMS], design.columns[-1]
        across = covariance.ravel().take(scaled[:, None] * size + design.columns).sum(axis=0)
        pull = -sums(loading, information * (across * design.values).sum(axis=0), size)
        return pull, sums(loading, information * across[_SHARED_TERMS].sum(axis=0), size)

    def _update_slopes(
        self, kind: Codes, traits: Floats, residual: Floats, information: Floats
    ) -> None:
        """A Newton step on differences between a row's segments, which no other effect explains."""
        means = np.einsum("trs,rs->tr", traits, information) / (information.sum(axis=1) + 1e-300)
        within = traits - means[..., None]
        of_kind = np.eye(len(_KINDS))[kind]
        gradient = np.einsum("trs,rs->tr", within, residual) @ of_kind - _SLOPE_RIDGE * self.slopes
        curvature = np.einsum("trs,urs->tur", within * information, within) @ of_kind
        ridge = _SLOPE_RIDGE * np.eye(len(traits))
        change = np.linalg.solve(curvature.T + ridge, gradient.T[..., None])
        self.slopes += change[..., 0].T.clip(-0.5, 0.5)


def _age_knots(steps: int) -> tuple[Codes, Floats]:
    """Each step's point on an age curve, and each point's time on the clock of the curve's walk.

    Risk changes fast in a loan's first months and slowly later, so the clock slows down, and the
    points thin out from months to quarters to years.
    """
    first = np.r_[:25, 25:61:3, 61:steps:12]
    first = first[first < steps]
    clock = np.minimum(1, (6 / np.arange(1, steps)) ** 2).cumsum()
    # The first report is often unlike the rest: no payment may have been due yet.
    return np.searchsorted(first, np.arange(steps), side="right") - 1, np.append(-50, clock)[first]


def _pearson(peers: Codes, residual: Floats, information: Floats) -> float:
    """How much more the vintages differ than independent loans would, as when customers hold
    several accounts. What a row shares with its `peers` is a flaw of the model, and not counted."""
    large = information > 3
    peers, residual, information = peers[large], residual[large], information[large]
    totals = np.bincount(peers, information)
    shared = ratio(np.bincount(peers, residual), totals)[peers] * information
    squares = ((residual - shared) ** 2 / information).sum()
    freedom = len(peers) - (totals > 0).sum()
    return float((squares + 50) / (freedom + 50))
