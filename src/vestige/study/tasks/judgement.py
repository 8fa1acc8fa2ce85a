"""What judging jobs store. They are keyed on the judging code, so better attacks retrain nothing."""

from collections.abc import Mapping

from vestige.results.base import Record, Verdict
from vestige.stats.arrays import Mask
from vestige.stats.intervals import Estimate
from vestige.study.engine.jobs import Artifact, Task
from vestige.study.engine.keys import Key, code_digest

Figures = dict[str, float | None]
_DIGITS = 4


class Judgement(Record):
    figures: dict[str, float] = {}
    verdict: Verdict | None = None
    reason: str = ""
    headline: Estimate | None = None
    attack: str | None = None
    warnings: list[str] = []

    def artifact(self) -> Artifact:
        return Artifact(self.model_dump_json().encode())


def defined(figures: Mapping[str, float | None]) -> dict[str, float]:
    """Without the undefined figures, and rounded far below their noise so that results stay small."""
    return {name: round(float(value), _DIGITS) + 0.0 for name, value in figures.items() if value is not None}


def share_of(flags: Mask) -> float | None:
    return float(flags.mean()) if len(flags) else None


class Judging(Task):
    """A task that makes a `Judgement`. Nearly all of Vestige can sway a figure, so it is all in the key."""

    kind = "judging"
    runs_model = False
    file = "judgement.json"

    @property
    def version(self) -> str:
        return code_digest()

    def key(self) -> Key:
        """The fields' own names will do, since any edit changes the version."""
        return vars(self)
