"""Describes what programs can rely on: public signatures, the objects they get, and every command's flags.

`python tests/public_interface.py` prints the description, which a release saves in tests/released.
"""

import dataclasses
import inspect
import json
import re
import sys
from pathlib import Path

import numpy as np
import pydantic
import torch
import typer

import vestige
import vestige.methods
from vestige.cli.main import _application
from vestige.unlearning.registry import METHODS

SAVED = Path(__file__).parent / "released" / "format-1"


def describe():
    """By name, the parameters of each thing. Each has its `place` if it is positional, and its `default`."""
    found = {}
    for module in (vestige, vestige.methods):
        for name in module.__all__:
            thing = getattr(module, name)
            is_error = isinstance(thing, type) and issubclass(thing, Exception)
            is_data = thing is vestige.methods.Data  # made by its class methods
            found[f"{module.__name__}.{name}"] = {} if is_error or is_data else _parameters(thing)
            if isinstance(thing, type) and not is_error:
                found.update(_members(name, thing, ()))
    for name, thing in _returned_objects().items():
        found.update(_members(name, type(thing), getattr(thing, "__dict__", ())))
    for name, method in METHODS.items():
        # A better default is no break: it gives other keys, so nothing stored is mistaken for it.
        found[f"method {name}"] = {field.name: {"default": "any"} for field in dataclasses.fields(method)}
    found.update(_commands("vestige", typer.main.get_command(_application(None))))
    return found


def _returned_objects():
    objects = {
        kind: vestige.load_result(SAVED / f"{kind}.json") for kind in ("audit", "swap", "study", "probe")
    }
    objects["outputs"] = vestige.read_outputs(SAVED / "outputs.npz")
    objects["recovery"] = vestige.recover(objects["outputs"], forgotten=["cat"])

    def method(model, request):
        objects["request"] = request
        model.bias.data += 1

    forget = (np.ones((2, 2), np.float32), np.array([0, 1]))
    objects["unlearned"] = vestige.unlearn(torch.nn.Linear(2, 2), method, forget=forget, progress=False)
    return objects


def _members(label, kind, attributes):
    names = {*dir(kind), *attributes} - set(dir(pydantic.BaseModel))
    members = {name: getattr(kind, name, None) for name in sorted(names) if not name.startswith("_")}
    return {
        f"{label}.{name}": _parameters(member)
        if inspect.isfunction(member) or inspect.ismethod(member)
        else {}
        for name, member in members.items()
    }


def _parameters(function):
    described = {}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts = described[each.name] = {} if each.kind == each.KEYWORD_ONLY else {"place": place}
            if each.default is not each.empty:
                facts["default"] = getattr(each.default, "__name__", repr(each.default))
    return described


def _commands(name, command):
    flags, place = {}, 0
    for each in command.params:
        facts = {} if each.required else {"default": repr(each.default)}
        facts["takes"] = 0 if getattr(each, "is_flag", False) else each.nargs
        if each.multiple:
            facts["repeats"] = True
        if each.param_type_name == "argument":
            place += 1
            flags[f"argument {place}"] = facts
        else:
            flags.update(dict.fromkeys([*each.opts, *each.secondary_opts], facts))
    found = {f"$ {name}": flags}
    for word, part in getattr(command, "commands", {}).items():
        found.update(_commands(f"{name} {word}", part))
    return found


def _is_promised(name):
    """An object's attribute is promised if the manual names it."""
    if name.startswith(("vestige.", "method ", "$ ")):
        return True
    root = Path(vestige.__file__).parents[2]
    manual = "".join(page.read_text("utf-8") for page in [root / "README.md", *root.glob("docs/*.md")])
    return re.search(rf"[.`]{name.rpartition('.')[2]}[(`\[)\s,.]", manual) is not None


if __name__ == "__main__":
    promised = {name: parameters for name, parameters in describe().items() if _is_promised(name)}
    lines = (f"{json.dumps(name)}: {json.dumps(parameters)}" for name, parameters in promised.items())
    sys.stdout.write("{\n" + ",\n".join(lines) + "\n}\n")
