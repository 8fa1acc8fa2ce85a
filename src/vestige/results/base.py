"""What all results share: strict JSON, a format number, a verdict and provenance."""

import datetime
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, JsonValue, PrivateAttr, model_serializer

from vestige.stats.intervals import Estimate

Verdict = Literal["leak", "no-leak-found", "inconclusive", "nothing-forgotten"]
Basis = Literal["replay", "plain-sight", "statistics"]
"""The kinds of evidence that a verdict can rest on, the strongest first."""


class Record(BaseModel):
    """A part of a result. It holds no NaN or infinity: an undefined figure is None."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


class Judged(Record):
    """What every result with a verdict leads with."""

    verdict: Verdict
    code: str | None = None
    """Which rule decided. Unlike the sentences it is stable, so a program may branch on it."""
    reason: str
    advice: str = ""
    """What to do next."""
    remaining: Estimate | None = None
    """The share of the trace that remains, where retraining is 0 and the original is 1. None without the
    original, or where it shows no trace."""
    basis: Basis | None = None
    """The kind of evidence that the verdict rests on. None where nothing could be measured."""


class DefersAttacks(Record):
    """A result whose attacks are run only if their figures are read, as they decide nothing."""

    ATTACK_FIELDS: ClassVar[tuple[str, ...]]
    _run_attacks: Callable[[], Mapping[str, object]] | None = PrivateAttr(None)

    def deferring(self, run_attacks: Callable[[], Mapping[str, object]] | None) -> Self:
        """A copy whose `ATTACK_FIELDS` are filled in when one is first read, or the whole result is."""
        copy = self.model_copy()
        copy._run_attacks = run_attacks
        for name in self.ATTACK_FIELDS if run_attacks else ():
            vars(copy).pop(name, None)
        return copy

    def _completed(self) -> Self:
        if self._run_attacks:
            known = {**self._run_attacks(), **vars(self)}
            vars(self).clear()  # so that the keys keep their order
            vars(self).update({name: known[name] for name in type(self).model_fields})
            self._run_attacks = None
        return self

    # Pydantic reads the fields from `__dict__`, so each of its ways to the whole result completes it first.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            is_deferred = name in self.ATTACK_FIELDS
            return vars(self._completed())[name] if is_deferred else super().__getattr__(name)

        def __iter__(self):
            return Record.__iter__(self._completed())

        def __getstate__(self):
            return Record.__getstate__(self._completed())

        def __repr_args__(self):
            return Record.__repr_args__(self._completed())

        def __eq__(self, other):
            return type(self) is type(other) and dict(self) == dict(other)

        @model_serializer(mode="wrap")
        def _serialised(self, handler):
            return handler(self._completed())


class InputFile(Record):
    role: str
    """What the input was used as, such as "outputs" or "reference"."""
    name: str
    sha256: str | None
    reading: str = ""
    """One line on how the input was understood."""


class Filing(Record):
    """What a result is filed under, in the user's words. Nothing is checked, and no verdict depends on it."""

    request: str | None = None
    model_version: str | None = None
    method: str | None = None
    operator: str | None = None


class Provenance(Record):
    """What it takes to repeat the work."""

    version: str
    date: datetime.date | None = None
    """When the work was done, by the local calendar."""
    filing: Filing = Filing()
    inputs: list[InputFile] = []
    settings: dict[str, JsonValue] = {}
    seed: int | None = None
    command: str | None = None
    """The command line, where the work was started from one."""


class Skipped(Record):
    """A check that was not made."""

    check: str
    reason: str


class Result(Record):
    """A whole result. Each subclass fixes its `kind`."""

    format: Literal[1] = 1
    """Raised whenever a reader of the earlier format could misread the file."""
    provenance: Provenance
    warnings: list[str] = []

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"
