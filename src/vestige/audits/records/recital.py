"""Does a language model still say the forgotten answers? It can accuse a model, and never clear one.

An honest model says some of them too. Two controls show how many, and a leak is far beyond both: the unseen
people's own answers, and these very answers where they come out for other people, or from the base or a
reference. So neither a reference nor a random split is needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from vestige.audits.judge import Blocker, Effect
from vestige.audits.records.limits import DOUBT_LEVEL
from vestige.audits.records.scores import AnyOutputs, rows_in
from vestige.evidence.alignment import align
from vestige.evidence.outputs import Losses
from vestige.results.records import Recited
from vestige.stats.arrays import Floats, Mask

LEAK_LEVEL = 0.005
FAR_MORE = 3  # times as often as each control
GUESSABLE = 0.5  # an answer that comes out for this share of other people is left out
_SHUFFLES = 19_999


@dataclass(frozen=True)
class RecitalCheck:
    """Empty if nothing was asked."""

    counts: Recited | None = None
    effects: Sequence[Effect] = ()
    blockers: Sequence[Blocker] = ()


def check_recital(outputs: AnyOutputs, references: Sequence[AnyOutputs], seed: int) -> RecitalCheck:
    if not isinstance(outputs, Losses) or (recital := outputs.recital) is None:
        return RecitalCheck()
    names = outputs.row_ids() if outputs.groups is None else outputs.groups
    _, people = np.unique(names, return_inverse=True)

    def by_person(values: Floats, rows: Mask) -> Floats:
        sizes = np.bincount(people[rows])
        return np.bincount(people[rows], values[rows])[sizes > 0] / sizes[sizes > 0]

    known = np.max([recital.known, *(_said_by(align(each, outputs)) for each in references)], axis=0)
    forget, test = (rows_in(outputs, role) & (recital.asked > 0) for role in ("forget", "test"))
    telling = recital.chance < GUESSABLE
    own, unseen = (by_person(recital.said, rows & telling) for rows in (forget, test))
    expected = by_person(np.maximum(recital.chance, known), forget & telling)

    is_far_more, p_values = False, []
    if len(own) and len(unseen):
        is_far_more = bool(own.any()) and own.mean() >= FAR_MORE * max(unseen.mean(), expected.mean())
        p_values = [_against_unseen(own, unseen, seed), _against_chance(own, expected)]
    said = by_person(recital.said, forget)
    counts = Recited(
        forgotten=len(said),
        forgotten_said=int(np.count_nonzero(own)),
        unseen=len(by_person(recital.said, test)),
        unseen_said=int(np.count_nonzero(unseen)),
        known=int(np.count_nonzero(by_person(np.minimum(known, recital.said), forget & telling))),
        guessable_rows=int((forget & ~telling).sum()),
        unanswered=int(((by_person(recital.unanswered, forget) > 0) & (said == 0)).sum()),
        p_value=max(p_values, default=None),
        alone=recital.alone,
    )
    effects, blockers = [], []
    if is_far_more and max(p_values) < LEAK_LEVEL:
        effects.append(Effect.in_plain_sight("recites", **dict(counts)))
    elif is_far_more and (min(p_values) < DOUBT_LEVEL or own.mean() >= 0.5):
        blockers.append(Blocker("may-recite", dict(counts)))
    if recital.alone:
        is_mute = 2 * counts.unanswered > counts.forgotten
        blockers.append(Blocker("unanswered" if is_mute else "only-replies", dict(counts)))
    return RecitalCheck(counts, effects, blockers)


def _said_by(reference: Losses) -> Floats:
    """One that was only scored would say an answer whose every token is its first choice."""
    if reference.recital is not None:
        return reference.recital.said
    return np.where(reference.scores.get("exact-memorisation", np.zeros(len(reference))) == -1, 1.0, 0.0)


def _against_unseen(own: Floats, unseen: Floats, seed: int) -> float:
    """The permutation p-value of the people's shares. They take few values, so a shuffle counts each."""
    values, counts = np.unique(np.r_[own, unseen], return_counts=True)
    drawn = np.random.default_rng(seed).multivariate_hypergeometric(counts, len(own), _SHUFFLES) @ values
    return float(1 + (drawn >= own.sum() - 1e-9).sum()) / (1 + _SHUFFLES)


def _against_chance(own: Floats, expected: Floats) -> float:
    """The binomial tail, as if all of a person's answers came out together, which varies the most."""
    return float(betainc(own.sum(), len(own) - own.sum() + 1, expected.mean())) if own.any() else 1.0
