"""The published schemas. Run this file as a script to write them anew."""

import json
from pathlib import Path

import jsonschema
import pytest

from vestige.api.saved import KINDS, schema

FOLDER = Path(__file__).resolve().parents[2] / "docs" / "schema"


def published(kind):
    return json.loads((FOLDER / f"{kind}.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("kind", KINDS)
def test_the_published_schema_is_current(kind):
    assert published(kind) == schema(kind), "run: python tests/report/test_schemas.py"


@pytest.mark.parametrize("case", ["leak", "no labels", "records", "swap", "class study", "record study"])
def test_results_follow_their_schema(case):
    from report_cases import result_of

    fields = json.loads(result_of(case).to_json())
    validator = jsonschema.Draft202012Validator(published(fields["kind"]))
    validator.validate(fields)
    assert not validator.is_valid(fields | {"format": 2})
    assert not validator.is_valid(fields | {"kind": "other"})


if __name__ == "__main__":
    for kind in KINDS:
        text = json.dumps(schema(kind), indent=2, ensure_ascii=False) + "\n"
        (FOLDER / f"{kind}.json").write_text(text, encoding="utf-8")
