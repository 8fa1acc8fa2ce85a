"""What earlier releases saved, brought to today's keys. Keys are only added, so nothing saved is lost."""

from pydantic import JsonValue

Fields = dict[str, JsonValue]

# The released codes, as they were meant then.
_IN_PLAIN_SIGHT = (
    "still-predicted",
    "surely-predicted",
    "only-column-changed",
    "only-head-changed",
    "unchanged",
    "uses-column",
)
_TOO_WIDE = ("more-rows", "more-references", "borderline", "more-records")
_SWAP_ADVICE = "Act on the reason above. Only no-leak-found is a pass."
_UNJUDGED_PROBE: Fields = {
    "verdict": "inconclusive",
    "reason": "This probe was saved without a verdict, and its figures alone decide nothing.",
}


def upgraded(fields: Fields) -> Fields:
    """Today's results come back as they are. Damaged ones are left for validation to refuse."""
    fields = dict(fields)
    if fields.get("kind") == "swap":
        fields.setdefault("advice", _SWAP_ADVICE)
    if fields.get("kind") == "probe":
        if fields.get("audit") is None:
            fields |= {**_UNJUDGED_PROBE, "audit": _audit_of_unjudged_probe(fields)}
    elif "verdict" in fields:
        fields.setdefault("basis", _basis(fields))
    for part in ("audit", "records"):
        if isinstance(inner := fields.get(part), dict):
            fields[part] = upgraded(inner)
    return fields


def _basis(fields: Fields) -> str | None:
    code, effect = fields.get("code"), fields.get("effect")
    # The first release had no codes.
    predicted = isinstance(effect, dict) and effect.get("measure") in ("forget-accuracy", "predicted-share")
    if fields["verdict"] == "leak" and (predicted or code in _IN_PLAIN_SIGHT):
        return "plain-sight"
    return "statistics" if fields["verdict"] in ("leak", "no-leak-found") or code in _TOO_WIDE else None


def _audit_of_unjudged_probe(fields: Fields) -> Fields:
    forgotten = fields.get("forgotten")
    return {
        **_UNJUDGED_PROBE,
        "advice": "Run vestige.probe again.",
        "provenance": fields.get("provenance"),
        "forgotten": [str(label) for label in forgotten] if isinstance(forgotten, list) else [],
        "named": True,
        "rows": 0,
        "classes": 0,
        "attack": "",
    }
