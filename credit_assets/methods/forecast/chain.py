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
_SLOPE_RIDGE = 6
_MAX_ROUNDS = 30
_SETTLED = 0.7  # the fit ends with a step shorter than this many standard errors


class Chain:
    """A Markov chain over `book.states`, fitted on the moves reported up to the month `as_of`.

    A loan slips past each next bucket's edge with a probability whose log-odds are

        base(state, edge) + age(kind, MOB) + slopes(kind)·(risk, size)
        + loading(kind)·(level(vintage) + economy(month)) + rolls(vintage)

    `level` is a random walk across vintages plus independent noise, `rolls` a second walk that
    only loans in arrears feel, and `economy` a fading series over calendar months. A loan that does
    not slip stays, cures or falls silent, as often as others did from its state at its age.
    """

    def __init__(self, book: Book, as_of: int, present: Flags) -> None:
        """`present` marks the cohorts to learn from and to forecast."""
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
        self._list_slips()

        # Weights are scaled to carry as much information as loans of equal weight would.
        weight = book.weight[0, self.cohorts]
        unit = book.squared_weight[self.cohorts].sum() / weight.sum()
        reported = np.arange(len(book.mobs))[:, None] < self.steps_taken[self.cohorts]
        step, place = np.nonzero(reported)
        moves = book.moves[step, self.cohorts[place]] / unit
        self._count_other_moves(step, moves.sum(axis=1))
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

    def _standardise_traits(self, weight: Floats) -> None:
        seen = self.book.traits[0][:, self.cohorts]
        centre = (seen * weight).sum(axis=(1, 2), keepdims=True) / weight.sum()
        variance = ((seen - centre) ** 2 * weight).sum(axis=(1, 2), keepdims=True) / weight.sum()
        self.traits = (self.book.traits - centre) / (np.sqrt(variance) + 1e-6)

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
        self.slopes = np.zeros((2, len(_KINDS)))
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
        # The first report is often unlike the rest: no payment may have been due yet.
        steps = np.append(-50, np.arange(1, len(self.book.mobs)))
        return {
            "passage": Effect.independent(passages, 2),
            "history": Effect.independent(len(self.kind), 0.5),
            **{f"age {kind}": Effect.random_walk(steps, 0.3) for kind in _KINDS},
            "level": Effect.random_walk(self.vintages, 0.1),
            "noise": Effect.independent(len(self.vintages), 0.02, learned=True),
            "rolls": Effect.random_walk(self.vintages, 0.02),
            "economy": Effect.fading(len(self._months), 0.03, memory=0.4),
            "loading": Effect(np.linalg.inv(_LOADING_COVARIANCE), 1),
        }

    def design(self, step: Codes, cohort: Codes, slip: Codes) -> SparseDesign:
        """The derivatives of these slips' log-odds by the model's coefficients."""
        book, model, kind = self.book, self.model, self.kind[slip]
        vintage = book.loans.months[book.vintage[cohort]] - self.vintages[0]
        month = (book.start[cohort] + book.mobs[step]).clip(*self._months[[0, -1]]) - self._months[
            0
        ]
        shared = (model["level"] + model["noise"])[vintage] + model["economy"][month]
        loading = (_USUAL_LOADINGS + model["loading"])[kind]
        return model.design(
            [
                ("passage", self._passage[slip], 1),
                ("history", slip, 1),
                ("age 0", kind * len(book.mobs) + step, 1),  # the kinds' curves are adjacent
                ("rolls", vintage, kind >= _ROLL),
                ("economy", month, loading),
                ("noise", vintage, loading),
                ("level", vintage, loading),
                ("loading", kind, shared),
            ]
        )

    def chances(self, design: SparseDesign, slip: Codes, traits: Floats) -> Floats:
        """The slips' probabilities, by row of `design` and segment."""
        # The last term is a derivative only: the product of loading and level is in the others.
        shared = SparseDesign(design.columns[:-1], design.values[:-1]).times(self.model.mean)
        own = np.einsum("tr,trs->rs", self.slopes[:, self.kind[slip]], traits)
        return expit((self._base[slip] + shared)[:, None] + own)

    def _loading_pull(self, design: SparseDesign, information: Floats) -> tuple[Floats, Floats]:
        """The levels are uncertain; left out, that would inflate the loadings of noisy kinds."""
        covariance, size = self.model.covariance, self.model.size
        scaled, loading = design.columns[-4:-1], design.columns[-1]
        across = covariance.ravel().take(scaled[:, None] * size + design.columns).sum(axis=0)
        pull = -sums(loading, information * (across * design.values).sum(axis=0), size)
        return pull, sums(loading, information * across[-4:-1].sum(axis=0), size)

    def _update_slopes(
        self, kind: Codes, traits: Floats, residual: Floats, information: Floats
    ) -> None:
        """A Newton step on differences between a row's segments, which no other effect explains."""
        means = np.einsum("trs,rs->tr", traits, information) / (information.sum(axis=1) + 1e-300)
        within = traits - means[..., None]
        of_kind = np.eye(len(_KINDS))[kind]
        gradient = np.einsum("trs,rs->tr", within, residual) @ of_kind - _SLOPE_RIDGE * self.slopes
        curvature = np.einsum("trs,urs->tur", within * information, within) @ of_kind
        change = np.linalg.solve(curvature.T + _SLOPE_RIDGE * np.eye(2), gradient.T[..., None])
        self.slopes += change[..., 0].T.clip(-0.5, 0.5)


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
