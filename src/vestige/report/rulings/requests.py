"""The sentences for a finding on how familiar a request's rows are."""

from vestige.audits.judge import Finding

_REASONS = {
    "still-familiar": "The model knows {rows} better than a retraining would: {figures}.",
    "too-unfamiliar": "The model does worse on {rows} than a retraining would: {figures}. That can give "
    "them away too. Unlearn more gently.",
}
_FIGURES = {
    "rank": "it is surer of one than of an ordinary test row {ours:.0%} of the time, and the references "
    "{references:.0%}",
    "accuracy": "{ours:.0%} get the label that it was taught, against {references:.0%} under the references",
}


def familiarity_reason(finding: Finding) -> str:
    facts = finding.facts
    rows = f"{'unseen rows like those' if facts['unseen'] else 'the rows'} of “{facts['request']}”"
    return _REASONS[finding.code].format(rows=rows, figures=_FIGURES[facts["by"]].format(**facts))
