"""docs/api.md is made from the docstrings. Run this file as a script to write it anew."""

import dataclasses
import inspect
import re
from pathlib import Path

import vestige
import vestige.methods
from vestige.api.results import Audit, Printed, Shown
from vestige.evidence.outputs import Outputs

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
HEAD = """# API reference

Made from the docstrings, by `python tests/test_api_reference.py`. A result's fields are the keys of its
JSON, which [the schemas](reports.md#the-json) describe. A command's flags are in `vestige COMMAND --help`.
"""
RETURNED = {"result": (Printed, Shown), "audit": (Audit,), "outputs": (Outputs,)}


def signature(name, thing):
    if isinstance(thing, type) and (issubclass(thing, Exception) or thing is vestige.methods.Data):
        return name
    empty, parameters = inspect.Parameter.empty, inspect.signature(thing).parameters.values()
    bare = [each.replace(annotation=empty) for each in parameters if each.name != "self"]
    return name + re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare)))


def markdown(docstring):
    """Sections such as "Args:" become lists."""
    text = re.sub(r"\n {8,}(?=\S)", " ", docstring)
    text = re.sub(r"^([A-Z][a-z]+):\n {4}", r"**\1**\n\n    ", text, flags=re.MULTILINE)
    text = re.sub(r"^ {4}([\w*]+(?:, \w+)*): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^ {4}", "", text, flags=re.MULTILINE)


def entry(name, thing):
    return f"\n### {name}\n\n`{signature(name, thing)}`\n\n{markdown(inspect.getdoc(thing))}\n"


def members(prefix, kind):
    own = (name for name in vars(kind) if not name.startswith("_") and name not in ("of", "model_config"))
    methods = {name: getattr(kind, name) for name in own if callable(getattr(kind, name))}
    return [entry(f"{prefix}.{name}", method) for name, method in methods.items() if method.__doc__]


def reference():
    parts = [HEAD]
    for module in (vestige, vestige.methods):
        parts.append(f"\n## {module.__name__}\n")
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
            thing = getattr(module, name)
            assert thing.__doc__, f"{name} has no docstring"
            parts.append(entry(name, thing))
            parts += members(name, thing) if dataclasses.is_dataclass(thing) else []
    parts.append("\n## Methods of what is returned\n")
    parts += [part for name, kinds in RETURNED.items() for kind in kinds for part in members(name, kind)]
    return "".join(parts)


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run: python tests/test_api_reference.py"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
