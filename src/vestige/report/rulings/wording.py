"""From a finding's code and facts to its sentences."""

from collections.abc import Mapping
from string import Formatter
from typing import NamedTuple, TypedDict

from vestige.audits.judge import Finding
from vestige.audits.vetting import Objection
from vestige.results.base import Basis, Verdict


class Sentences(NamedTuple):
    reason: str
    advice: str
    """A step that this user can take."""


class VerdictFields(TypedDict):
    """The fields that every result with a verdict has."""

    verdict: Verdict
    code: str
    basis: Basis | None
    reason: str
    advice: str


class _Agreeing(Formatter):
    """Also chooses words by a count: "{rows} {rows:row is|rows are} left"."""

    def format_field(self, value: object, format_spec: str) -> str:
        singular, chooses, plural = format_spec.partition("|")
        if chooses:
            return singular if value == 1 else plural
        return format(value, format_spec)


OBJECTIONS: dict[Objection, str] = {
    "audited-model": "it is the audited model itself",
    "repeated": "it repeats another reference",
    "predicts-class": "it predicts a forgotten class, so it was not retrained without it",
    "responds-to-class": "its outputs react to the class as those of a model that learnt it do",
    "knows-records": "it knows the forget rows better than unseen ones, as a model trained on them does",
    "is-original": "it is the model before unlearning",
    "guessing": "it predicts little better than guessing",
    "less-accurate": "it is far less accurate than the audited model, so it was not trained alike",
    "other-recipe": "its outputs have another shape than the audited model's, so it was not trained alike",
    "less-precise": "it was saved with less precision than the audited model",
}


def fill(templates: Mapping[str, Sentences], finding: Finding, **more: object) -> VerdictFields:
    """The templates of the finding's code, filled with its facts. A user's names are only ever values."""
    facts = {**finding.facts, "rows_needed": finding.rows_needed, **more}
    reason, advice = (_Agreeing().format(template, **facts) for template in templates[finding.code])
    return VerdictFields(
        verdict=finding.verdict, code=finding.code, basis=finding.basis, reason=reason, advice=advice
    )
