"""Finding a method by name, building it from settings, and asking what it is."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, get_args

from torch import nn

from vestige.errors import InputError, unknown_name
from vestige.importing import find_named, known_names
from vestige.training.adapters import has_adapter
from vestige.training.answers import is_language_model
from vestige.training.settings import checked_value
from vestige.unlearning.ascent import GradientAscent, NegGradPlus
from vestige.unlearning.bad_teacher import BadTeacher
from vestige.unlearning.boundary import BoundaryExpand, BoundaryShrink
from vestige.unlearning.controls import BiasShift, NoUnlearning
from vestige.unlearning.final_layers import FinetuneFinal, RetrainFinal
from vestige.unlearning.fisher import Fisher
from vestige.unlearning.language.ascent import GradAscent, GradDiff
from vestige.unlearning.language.npo import NPO
from vestige.unlearning.language.rmu import RMU
from vestige.unlearning.language.simnpo import SimNPO
from vestige.unlearning.language.unlikelihood import Unlikelihood
from vestige.unlearning.masked_distillation import MaskedDistillation
from vestige.unlearning.pru import PRU
from vestige.unlearning.random_labels import RandomLabels
from vestige.unlearning.rebuild import Rebuild
from vestige.unlearning.request import Method, Need
from vestige.unlearning.retrain import Finetune, Retrain
from vestige.unlearning.salun import SalUn
from vestige.unlearning.scrub import SCRUB
from vestige.unlearning.sparse import Sparse
from vestige.unlearning.ssd import SSD
from vestige.unlearning.stopping import Stepping
from vestige.unlearning.unroll import Unroll, UnrollF
from vestige.unlearning.unsc import UNSC

ENTRY_POINT_GROUP = "vestige.methods"
DEFAULT_METHOD = "rebuild"

METHODS: dict[str, type] = {
    "none": NoUnlearning,
    "bias-shift": BiasShift,
    "retrain": Retrain,
    "rebuild": Rebuild,
    "finetune": Finetune,
    "retrain-final": RetrainFinal,
    "finetune-final": FinetuneFinal,
    "gradient-ascent": GradientAscent,
    "neggrad-plus": NegGradPlus,
    "random-labels": RandomLabels,
    "unroll": Unroll,
    "unroll-f": UnrollF,
    "fisher": Fisher,
    "boundary-shrink": BoundaryShrink,
    "boundary-expand": BoundaryExpand,
    "bad-teacher": BadTeacher,
    "sparse": Sparse,
    "scrub": SCRUB,
    "salun": SalUn,
    "unsc": UNSC,
    "pru": PRU,
    "ssd": SSD,
    "masked-distillation": MaskedDistillation,
}
LANGUAGE_METHODS: dict[str, type] = {
    "grad-ascent": GradAscent,
    "grad-diff": GradDiff,
    "npo": NPO,
    "simnpo": SimNPO,
    "rmu": RMU,
    "unlikelihood": Unlikelihood,
}
DEFAULT_LANGUAGE_METHOD = "unlikelihood"
_BUILT_IN = METHODS | LANGUAGE_METHODS
_FOR_TEXTS = ("none", "retrain", "finetune", *LANGUAGE_METHODS)


def default_for_texts(model: nn.Module, settings: Mapping[str, object] | None) -> Method:
    """It trains an adapter: the model's own, or a new one. The rate is only where the stop rule starts."""
    method = build_method(DEFAULT_LANGUAGE_METHOD, settings)  # refuses settings that are no dictionary
    chosen = {"lora": 0 if has_adapter(model) else 8, "schedule": "constant", **(settings or {})}
    if chosen["lora"] or has_adapter(model):
        chosen.setdefault("lr", 1e-4)
    return build_method(method, chosen)


def method_names() -> list[str]:
    return known_names(_BUILT_IN, ENTRY_POINT_GROUP)


def find_method(name: str) -> object:
    """The class, function or instance behind a built-in name, an entry point or `module:Name`."""
    return find_named("method", name, _BUILT_IN, ENTRY_POINT_GROUP)


def build_method(method: object, settings: Mapping[str, object] | None = None) -> Method:
    """A method ready to call, from its name, class, instance or function, with these settings changed."""
    found = find_method(method) if isinstance(method, str) else method
    label = method if isinstance(method, str) else name_of(found)
    if not isinstance(settings, Mapping | None):
        raise InputError(f"settings must be a dict of names and values, not {type(settings).__name__}.")
    changes = dict(settings or {})
    if not callable(found):
        raise InputError(f"a method must be a name, a class or a function, not {type(found).__name__}.")
    known = _parameters(found)
    for key in changes:
        if key not in known:
            raise unknown_name(f"{label} setting", str(key), known)
    unset = [
        key for key, default in known.items() if default is inspect.Parameter.empty and key not in changes
    ]
    if unset:
        raise InputError(f"{label} has no default for {', '.join(unset)}. Give it in the settings.")
    built: Method = _with_settings(found, changes)
    try:
        inspect.signature(built).bind("model", "request")
    except TypeError:
        raise InputError(f"{label} must be callable with two arguments, (model, request).") from None
    needs_of(built)
    return built


def _with_settings(found: Any, changes: dict[str, object]) -> Any:
    kind = found if isinstance(found, type) else type(found)
    if dataclasses.is_dataclass(kind):
        changes = {key: checked_value(kind, key, value) for key, value in changes.items()}
    if found is kind:
        return found(**changes)
    if dataclasses.is_dataclass(kind):
        return dataclasses.replace(found, **changes)
    return functools.partial(found, **changes) if changes else found


def _parameters(found: Callable[..., object]) -> dict[str, object]:
    """Each setting's present value, or `Parameter.empty` where it has none. The common ones come last."""
    if dataclasses.is_dataclass(found) and not isinstance(found, type):
        fields = sorted(dataclasses.fields(found), key=lambda field: hasattr(Stepping, field.name))
        return {field.name: getattr(found, field.name) for field in fields if field.init}
    parameters = list(inspect.signature(found).parameters.values())[0 if isinstance(found, type) else 2 :]
    return {
        each.name: each.default
        for each in parameters
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }


def definition_of(method: object) -> Callable[..., object]:
    """The class or function whose source defines the method."""
    bare = _bare(method)
    return bare if isinstance(bare, type) or inspect.isroutine(bare) else type(bare)


def _bare(method: object) -> object:
    return method.func if isinstance(method, functools.partial) else method


def name_of(method: object) -> str:
    definition = definition_of(method)
    return next((name for name, kind in _BUILT_IN.items() if kind is definition), definition.__name__)


def settings_of(method: Method) -> dict[str, object]:
    """Every setting with the value that will be used."""
    if dataclasses.is_dataclass(method) or inspect.isroutine(method) or isinstance(method, functools.partial):
        return _parameters(method)
    return {key: value for key, value in getattr(method, "__dict__", {}).items() if not key.startswith("_")}


def version_of(method: Method) -> int:
    """A method's `version` goes up whenever the same settings and seed would give another model."""
    return int(getattr(_bare(method), "version", 1))


def needs_of(method: Method) -> tuple[Need, ...]:
    needs = getattr(_bare(method), "needs", ())
    needs = (needs,) if isinstance(needs, str) else tuple(needs)
    for need in needs:
        if need not in get_args(Need):
            raise unknown_name("need", str(need), get_args(Need))
    return needs


def check_applies(method: Method, model: nn.Module) -> None:
    """A classifier's method would train a language model on its texts, since those are their own labels."""
    name = name_of(method)
    if definition_of(method) is METHODS.get(name) and name not in _FOR_TEXTS and is_language_model(model):
        raise InputError(f"{name} is for classifiers. For a language model, use {', '.join(_FOR_TEXTS)}.")


def source_of(method: Method) -> str:
    """The paper that defines the method."""
    return str(getattr(_bare(method), "source", ""))
