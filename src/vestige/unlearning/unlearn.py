"""The one call that runs any unlearning method."""

import copy
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from vestige.errors import InputError
from vestige.progress import showing_progress
from vestige.training.answers import is_language_model
from vestige.training.data import as_data
from vestige.training.devices import Device, choose_device, device_of, dtype_of, seeded
from vestige.training.loop import Diverged, Factory, build, is_finite, trainable
from vestige.training.names import class_indices, class_names
from vestige.training.recipe import Recipe, check_recipe
from vestige.unlearning.controls import NoUnlearning
from vestige.unlearning.mistakes import classes_still_predicted, forget_rows_retained, unnamed_classes
from vestige.unlearning.parts import thaw
from vestige.unlearning.registry import (
    DEFAULT_LANGUAGE_METHOD,
    DEFAULT_METHOD,
    build_method,
    check_applies,
    name_of,
    needs_of,
    settings_of,
)
from vestige.unlearning.request import Method, Request
from vestige.unlearning.stopping import GUARD, STOP_AT, Stoppable

# A change below this share of the weights' norm is float32 rounding.
_NEGLIGIBLE = 1e-7
_PIECE = 2**15  # weights compared at once: float64 copies of a whole embedding would take gigabytes


@dataclass(frozen=True, repr=False)
class Unlearned:
    model: nn.Module
    """The new model, in evaluation mode."""
    method: str
    settings: dict[str, Any]
    """Every setting as it was used, defaults included."""
    seed: int
    changed: bool
    """False if the run left the model as it was, rounding aside."""
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return "\n".join([f"Unlearned by {self.method}({settings}), seed {self.seed}.", *self.notes])


def unlearn(
    model: nn.Module,
    method: str | type | Method | None = None,
    *,
    retain: Any = None,
    forget: Any = None,
    classes: int | str | Iterable[int | str] = (),
    settings: Mapping[str, Any] | None = None,
    factory: Factory | None = None,
    recipe: Recipe | None = None,
    head: str | None = None,
    stop: bool | float = False,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> Unlearned:
    """Make a copy of the model that has unlearned `forget`. The model itself is left as it is.

    Args:
        model: A classifier that returns logits, or a Hugging Face model in any form that `predict` takes.
        method: A name from `vestige list`, `module:Name`, or your own class, instance or function.
            By default "rebuild", which trains the upper layers anew on `retain`; for a language
            model, "npo".
        retain: The training rows to keep: an (inputs, labels) pair, a dictionary of columns, a Dataset,
            or a `vestige.methods.Data`. The inputs may be a tokenizer's output.
        forget: The training rows to forget, in any of the same forms.
        classes: The forgotten classes, by index or by name. Leave it out to forget single records.
        settings: Changes to the method's defaults, by name.
        factory: A function that builds the model as it was before training: untrained, or pretrained.
            For a Hugging Face model, the folder or hub name of its pretrained base will do.
        recipe: How the model was trained, for retraining.
        head: The last linear layer's name in `named_modules()`, if running the model does not find it.
        stop: Turns on the stop rule, if the method has one. A number is the forget accuracy to reach.
        seed: Fixes the result. The caller's random state is left as it was.
        device: Where to work and leave the result. By default, where the model is.
        progress: Whether to draw progress bars, which appear only on a terminal.
    """
    if method is None:
        method = DEFAULT_LANGUAGE_METHOD if is_language_model(model) else DEFAULT_METHOD
    built = build_method(method, settings)
    check_applies(built, model)
    name = method if isinstance(method, str) else name_of(built)
    if recipe is not None:
        check_recipe(recipe)
    names = class_names(model, forget, retain)
    if forget is not None and not len(forget := as_data(forget, names)):
        raise InputError("the forget set is empty.")
    # The caller may be inside no_grad or inference_mode, whose tensors cannot be trained.
    with torch.inference_mode(False), torch.enable_grad(), showing_progress(name, progress):
        student, notes = _working_copy(model, device)
        request = Request(
            name,
            copy.deepcopy(student).requires_grad_(False),
            retain=retain,
            forget=forget,
            classes=class_indices(classes, names),
            names=names,
            factory=None if factory is None else _guarded(factory, model),
            recipe=recipe,
            head=head,
            seed=seed,
        )
        built = _with_stop_rule(built, stop, request)
        # Seeded twice, so that what the checks draw from a Dataset cannot shift the method's random numbers.
        with seeded(seed, device_of(student)):
            request.check(needs_of(built))
        with seeded(seed, device_of(student)):
            returned = built(student, request)
            result = _checked(student if returned is None else returned, name)
            notes += [*request.notes, *unnamed_classes(request), *classes_still_predicted(request, result)]
    for mistake in forget_rows_retained(request, forget):
        warnings.warn(mistake, stacklevel=2)
        notes.append(mistake)
    changed, remarks = _effect(request.original, result)
    if not changed and not isinstance(built, NoUnlearning):
        warnings.warn(f"{name} had no effect: the model is as it was. Check its settings.", stacklevel=2)
    return Unlearned(result, name, settings_of(built), seed, changed, (*notes, *remarks))


def _with_stop_rule(method: Method, stop: bool | float, request: Request) -> Method:
    """Turn on as much of the rule as the given sets allow. The method's own settings win."""
    if stop is False or not isinstance(method, Stoppable):
        return method
    # Forgotten records should be predicted as often as unseen ones are, which only the caller can know.
    target = (STOP_AT if request.classes else None) if stop is True else stop
    rule = {
        "stop_at": target if request.has("forget") else None,
        "guard": GUARD if request.has("retain") else None,
    }
    return build_method(
        method, {name: value for name, value in rule.items() if getattr(method, name) is None}
    )


def _guarded(factory: Factory, original: nn.Module) -> Factory:
    """The factory, refused if it hands out the trained model: retraining that would forget nothing."""

    def guarded() -> nn.Module:
        fresh = build(factory, None)
        if not set(fresh.parameters()).isdisjoint(original.parameters()):
            raise InputError(
                "factory must build a new model, but its result shares weights with the original."
            )
        pairs = list(zip(fresh.parameters(), original.parameters(), strict=False))
        if pairs and all(not is_lazy(new) and torch.equal(new.cpu(), old.cpu()) for new, old in pairs):
            raise InputError("factory must build an untrained model, but it gives the original's weights.")
        return fresh

    return guarded


def _working_copy(model: nn.Module, device: Device) -> tuple[nn.Module, list[str]]:
    if not isinstance(model, nn.Module):
        raise InputError(f"the model must be a torch.nn.Module, not {type(model).__name__}.")
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        # Its layers hide their kinds, so that BatchNorm's mode, say, would be ignored unseen.
        raise InputError("a TorchScript model cannot be unlearned. Give the nn.Module that it was made from.")
    place = choose_device(device_of(model) if device is None else device)
    try:
        student = copy.deepcopy(model)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"the model cannot be copied with copy.deepcopy: {error}") from error
    student.to(place).eval().zero_grad()
    if not is_finite(student):
        raise InputError("the model's weights hold NaN or infinity, before any unlearning.")
    notes = []
    if dtype_of(student).itemsize < 4:
        notes.append(
            f"The model was converted from {dtype_of(student)} to float32, in which small steps count."
        )
        student.float()
    if not trainable(student):  # frozen for inference, not to protect a part of it
        thaw(student)
    if frozen := len(list(student.parameters())) - len(trainable(student)):
        notes.append(
            f"{frozen} parameter tensors have requires_grad=False, so gradient steps leave them alone."
        )
    return student, notes


def _checked(result: object, name: str) -> nn.Module:
    if not isinstance(result, nn.Module):
        raise InputError(f"{name} must return a model or None, not {type(result).__name__}.")
    if not is_finite(result):
        raise Diverged(f"{name} left NaN or infinity in the weights. Lower its learning rate or step size.")
    result.zero_grad()
    return result.eval()


def _effect(before: nn.Module, after: nn.Module) -> tuple[bool, list[str]]:
    same_layers = [type(each) for each in before.modules()] == [type(each) for each in after.modules()]
    if not same_layers or _moved(before.parameters(), after.parameters()):
        return True, []
    if _moved(before.buffers(), after.buffers()):
        return True, ["No weight changed. Only buffers did, such as BatchNorm's running statistics."]
    return False, ["The run had no effect: the model is as it was."]


def _moved(before: Iterable[Tensor], after: Iterable[Tensor]) -> bool:
    old, new = list(before), list(after)
    if [each.shape for each in old] != [each.shape for each in new]:
        return True
    change = size = 0.0
    pieces = (
        [piece for each in side for piece in each.detach().flatten().split(_PIECE)] for side in (old, new)
    )
    for pair in zip(*pieces, strict=True):
        a, b = (each.cpu().double().nan_to_num(0, 0, 0) for each in pair)
        change, size = change + float((a - b).square().sum()), size + float(a.square().sum())
    return change > _NEGLIGIBLE**2 * size
