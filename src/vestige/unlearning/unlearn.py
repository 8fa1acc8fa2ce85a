"""The one call that runs any unlearning method on a module."""

import copy
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from vestige.errors import InputError, VestigeError
from vestige.plurals import counted
from vestige.progress import showing_progress
from vestige.training.adapters import thaw
from vestige.training.answers import is_language_model
from vestige.training.data import as_data, class_names
from vestige.training.devices import Device, choose_device, device_of, dtype_of, seeded
from vestige.training.loop import Diverged, Factory, is_finite, trainable
from vestige.training.recipe import Recipe
from vestige.unlearning.controls import NoUnlearning
from vestige.unlearning.language.moving import precisions, restore_precisions
from vestige.unlearning.language.tuning import TextTuning
from vestige.unlearning.mistakes import classes_still_predicted, forget_rows_retained, unnamed_classes
from vestige.unlearning.outcome import Outcome
from vestige.unlearning.registry import (
    DEFAULT_METHOD,
    build_method,
    check_applies,
    default_for_texts,
    name_of,
    needs_of,
    settings_of,
)
from vestige.unlearning.request import Method, Request
from vestige.unlearning.retrain import Retrain
from vestige.unlearning.stopping import GUARD, STOP_AT, Stoppable

# A change below this share of the weights' norm is float32 rounding.
_NEGLIGIBLE = 1e-7
_PIECE = 2**15  # weights compared at once: float64 copies of a whole embedding would take gigabytes

_ONLY_HIDDEN = (
    "This only hides the answers, until an audit shows more: other wordings or a little fine-tuning may "
    "bring them back. To erase them, retrain with --base and --recipe."
)
_NOT_HIDDEN = (
    "the forgotten answers could not be removed while the retained ones were kept, so there is no new model. "
    "{} Look for retained rows that say the same. Or retrain with --base and --recipe, or allow more with "
    "--set guard=0.2,stop_at=0.1."
)


def unlearn(
    model: nn.Module,
    method: object = None,
    *,
    retain: object = None,
    forget: object = None,
    classes: Iterable[int] = (),
    settings: Mapping[str, object] | None = None,
    factory: Factory | None = None,
    recipe: Recipe | None = None,
    head: str | None = None,
    stop: bool | float | None = None,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
    in_place: bool = False,
) -> Outcome[nn.Module]:
    """Run a method on a copy of a module.

    The arguments are `vestige.unlearn`'s, with `classes` as outputs. With `in_place` the caller has no more
    use for the module, which then need not be copied.
    """
    texts = is_language_model(model)
    if hides := texts and method is None:
        built, stop = default_for_texts(model, settings), True if stop is None else stop
    else:
        built = build_method(DEFAULT_METHOD if method is None else method, settings)
    check_applies(built, model)
    name = method if isinstance(method, str) else name_of(built)
    names = class_names(model, forget, retain)
    forget = None if forget is None else as_data(forget, names)
    if forget is not None and not len(forget):
        raise InputError("the forget set is empty.")
    # The caller may be inside no_grad or inference_mode, whose tensors cannot be trained.
    with torch.inference_mode(False), torch.enable_grad(), showing_progress(name, progress):
        # To save memory, these get no copy of the original, and widen only what they train.
        no_teacher = texts and isinstance(built, TextTuning | Retrain)
        stored = precisions(model) if texts else {}
        student, notes = _working_copy(model, device, widen=not no_teacher, in_place=in_place and no_teacher)
        original = student if no_teacher else copy.deepcopy(student).requires_grad_(False)
        before = _State.of(original, no_teacher)
        request = Request(
            name,
            original,
            retain=retain,
            forget=forget,
            classes=tuple(sorted(map(int, classes))),
            names=names,
            factory=factory,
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
            if hides and request.shortfall:
                raise VestigeError(_NOT_HIDDEN.format(request.shortfall))
            restore_precisions(result, stored)
            notes += [*request.notes, *unnamed_classes(request), *classes_still_predicted(request, result)]
    for mistake in forget_rows_retained(request, forget):
        warnings.warn(mistake, stacklevel=2)
        notes.append(mistake)
    if texts and dtype_of(result).itemsize < 4:
        notes.append(f"The model stays in {dtype_of(result)}, which may round a small change away.")
    if hides:
        notes.append(_ONLY_HIDDEN)
    changed, remarks = _effect(before, _State.of(result, no_teacher))
    if not changed and not isinstance(built, NoUnlearning):
        warnings.warn(f"{name} had no effect: the model is as it was. Check its settings.", stacklevel=2)
    return Outcome(result, name, settings_of(built), seed, changed, (*notes, *remarks))


def _with_stop_rule(method: Method, stop: bool | float | None, request: Request) -> Method:
    """Turn on as much of the rule as the given sets allow. The method's own settings win."""
    if stop is None or stop is False or not isinstance(method, Stoppable):
        return method
    # Forgotten records should be predicted as often as unseen ones are, which only the caller can know.
    usual = 0.0 if is_language_model(request.original) else STOP_AT if request.classes else None
    target = usual if stop is True else stop
    rule = {
        "stop_at": target if request.has("forget") else None,
        "guard": GUARD if request.has("retain") else None,
    }
    return build_method(
        method, {name: value for name, value in rule.items() if getattr(method, name) is None}
    )


def check_new(fresh: nn.Module, original: nn.Module) -> None:
    """Refuse a factory's model that is the trained one: retraining that would forget nothing."""
    if not set(fresh.parameters()).isdisjoint(original.parameters()):
        raise InputError("factory must build a new model, but its result shares weights with the original.")
    pairs = list(zip(fresh.parameters(), original.parameters(), strict=False))
    if pairs and all(not is_lazy(new) and torch.equal(new.cpu(), old.cpu()) for new, old in pairs):
        raise InputError(
            "the factory or base gives the original's weights, so starting again would forget nothing. It "
            "must give the model as it was before its training."
        )


def _working_copy(
    model: nn.Module, device: Device, *, widen: bool, in_place: bool
) -> tuple[nn.Module, list[str]]:
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        # Its layers hide their kinds, so that BatchNorm's mode, say, would be ignored unseen.
        raise InputError("a TorchScript model cannot be unlearned. Give the nn.Module that it was made from.")
    place = choose_device(device_of(model) if device is None else device)
    try:
        student = model if in_place else copy.deepcopy(model)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"the model cannot be copied with copy.deepcopy: {error}") from error
    student.to(place).eval().zero_grad()
    if not is_finite(student):
        raise InputError("the model's weights hold NaN or infinity, before any unlearning.")
    notes = []
    if dtype_of(student).itemsize < 4 and widen:
        notes.append(f"The model of {dtype_of(student)} was trained in float32, in which small steps count.")
        student.float()
    if not trainable(student):  # frozen for inference, not to protect a part of it
        thaw(student)
    if frozen := len(list(student.parameters())) - len(trainable(student)):
        notes.append(f"Gradient steps leave alone {counted(frozen, 'tensor')} with requires_grad=False.")
    return student, notes


def _checked(result: object, name: str) -> nn.Module:
    if not isinstance(result, nn.Module):
        raise InputError(f"{name} must return a model or None, not {type(result).__name__}.")
    if not is_finite(result):
        raise Diverged(f"{name} left NaN or infinity in the weights. Lower its learning rate or step size.")
    result.zero_grad()
    return result.eval()


@dataclass(frozen=True)
class _State:
    """What shows whether a model has changed."""

    layers: list[type]
    weights: list[Tensor]
    buffers: list[Tensor]

    @classmethod
    def of(cls, model: nn.Module, summed: bool) -> "_State":
        """Where there is no room for a copy, the sums of the weights' rows stand for them."""
        weights = [each.detach() for each in model.parameters()]
        if summed:
            weights = [
                each.sum(-1, dtype=torch.float32) if each.ndim > 1 else each.clone() for each in weights
            ]
        return cls([type(each) for each in model.modules()], weights, list(model.buffers()))


def _effect(before: _State, after: _State) -> tuple[bool, list[str]]:
    if before.layers != after.layers or _moved(before.weights, after.weights):
        return True, []
    if _moved(before.buffers, after.buffers):
        return True, ["No weight changed. Only buffers did, such as BatchNorm's running statistics."]
    return False, ["The run had no effect: the model is as it was."]


def _moved(old: list[Tensor], new: list[Tensor]) -> bool:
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
