"""What the probes of a model's weights found."""

from typing import Literal

from vestige.results.audit import AuditResult
from vestige.results.base import Record, Result, Verdict
from vestige.stats.intervals import Estimate


class Probed(Record):
    """One model's figures. Accuracies are fractions of the test rows."""

    name: str
    forget_accuracy: float
    """The linear probe's, on the forgotten classes. At the retrained models' level is good."""
    retain_accuracy: float
    """The linear probe's, on the other classes. Higher is good."""
    relearning_steps: int | None
    """None where `max_steps` were not enough, or relearning was not measured."""
    relearning_skipped: str | None = None
    """Why this model could not be fine-tuned, where the original was given."""


class ProbeResult(Result):
    kind: Literal["probe"] = "probe"
    forgotten: list[int]
    model: Probed
    references: list[Probed]
    original: Probed | None
    excess: Estimate | None
    """The probe's forget accuracy less the references' mean. Above zero means that more is left.

    References that the audit set aside count neither here nor in `anamnesis_index`. None without others.
    """
    target: float | None
    """The accuracy on the forgotten classes that counts as relearnt; None without the original."""
    max_steps: int
    anamnesis_index: float | None
    """Relearning steps as a share of the references' mean. Far below 1 means that knowledge is left."""
    verdict: Verdict
    """That of `audit`, like the next two."""
    code: str | None = None
    reason: str
    audit: AuditResult
    """The audit of all the models' outputs and features on the test rows."""

    @property
    def models(self) -> list[Probed]:
        return [self.model, *self.references, *([self.original] if self.original else [])]

    def name_of(self, probed: Probed) -> str:
        aside = [each.name for each in self.audit.references if each.set_aside]
        return f"{probed.name} (not used)" if probed.name in aside else probed.name

    def steps_of(self, probed: Probed) -> str:
        if probed.relearning_steps is None:
            return "–" if self.target is None or probed.relearning_skipped else f"over {self.max_steps}"
        return str(probed.relearning_steps)
