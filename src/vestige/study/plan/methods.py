"""The methods of a study file, each with its candidate settings."""

import itertools
import json
import math
import re
from dataclasses import dataclass

from vestige.errors import InputError
from vestige.results.study import RETRAIN
from vestige.study.engine.keys import digest
from vestige.study.spec.reading import Origin
from vestige.study.spec.schema import StudyFile
from vestige.study.tasks.former_settings import keyed_settings
from vestige.study.tasks.models import MethodCall
from vestige.study.tasks.sources import Code, code_of, importable
from vestige.unlearning.registry import build_method, find_method, needs_of, settings_of, version_of

_CLASS_GROUPS = ("single-class", "multi-class")
_RESERVED = re.compile(r"original|reference-\d+")  # the names of exported files


@dataclass(frozen=True)
class MethodConfig:
    """One row of the tables. It has several `calls` where the settings `searched` were lists."""

    label: str
    calls: tuple[MethodCall, ...]
    searched: tuple[str, ...] = ()


def method_configs(file: StudyFile, origin: Origin, group: str) -> list[MethodConfig]:
    """The methods as they run in this group. Retraining is always the first."""
    configs = []
    for label, table in {RETRAIN: {}, **file.methods}.items():
        if label == RETRAIN and table:
            message = 'follows [training]. For a variant, add a method of another name with use = "retrain".'
            raise origin.error(["methods", label], message)
        if not label.strip() or _RESERVED.fullmatch(label):
            raise origin.error(["methods", label], "this name is reserved. Choose another.")
        settings = dict(table)
        groups = _CLASS_GROUPS if file.classes is not None else file.requests
        by_group = {}
        for name in groups:
            if not isinstance(own := settings.pop(name, {}), dict):
                raise origin.error(["methods", label, name], "must be a table of settings for that group.")
            by_group[name] = own
        # A mistake is refused even in the table of a group that this study does not have.
        for own in (own for name, own in by_group.items() if own and name != group):
            _config(file, origin, label, settings | own)
        settings.update(by_group.get(group, {}))
        configs.append(_config(file, origin, label, settings))
    return configs


def _config(file: StudyFile, origin: Origin, label: str, settings: dict[str, object]) -> MethodConfig:
    name = settings.pop("use", label)
    with origin.at("methods", label):
        code = code_of(name, origin.folder, find_method)
        options = {key: value if isinstance(value, list) else [value] for key, value in settings.items()}
        count = math.prod(map(len, options.values()))
        if not 0 < count <= file.trials:
            raise InputError(
                f"its lists give {count} combinations, but each method may try 1 to {file.trials}. "
                "Change the lists, or set trials at the top of the file."
            )
    grid = [dict(zip(options, values, strict=True)) for values in itertools.product(*options.values())]
    with importable(code.sources):
        calls = {digest(call): call for call in (_call(file, origin, label, code, given) for given in grid)}
    return MethodConfig(label, tuple(calls.values()), tuple(key for key in options if len(options[key]) > 1))


def _call(file: StudyFile, origin: Origin, label: str, code: Code, given: dict[str, object]) -> MethodCall:
    try:
        method = build_method(code.load(str), given)
    except (ValueError, TypeError) as error:  # a user's class may raise either
        blamed = [
            key for key in given if re.search(rf"setting '{re.escape(key)}'|: {re.escape(key)} ", str(error))
        ]
        raise origin.error(["methods", label, *blamed[:1]], str(error)) from error
    if file.forgets != "classes" and "classes" in needs_of(method):
        raise origin.error(["methods", label], f"forgets whole classes, and cannot forget {file.forgets}.")
    # Any other default is an object in the user's code, which is in the key already.
    resolved = {key: value for key, value in settings_of(method).items() if _is_json(value)}
    written = {key: value if _is_json(value) else str(value) for key, value in given.items()}
    shown = json.loads(json.dumps({**written, **resolved}))
    return MethodCall(code, version_of(method), keyed_settings(method, shown), given, shown)


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True
