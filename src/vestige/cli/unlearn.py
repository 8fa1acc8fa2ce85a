"""`vestige unlearn`: make a model forget, save it in the form in which it came, and audit what was saved."""

import time
import warnings
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from vestige.cli.deletion_options import (
    RECIPE,
    BaseOption,
    ClassesOption,
    FolderOption,
    IdsOption,
    ModelArgument,
    assignments,
    parsed_recipe,
    say,
    warn,
)
from vestige.cli.delivery import CheckOption, exit_by
from vestige.cli.model_options import DataArgument, with_model_options
from vestige.errors import InputError, require_extra
from vestige.evidence.outputs import Losses, Outputs

if TYPE_CHECKING:
    from vestige.prediction.deletion import Deletion

_NO_BASE = (
    "Without --base the lower layers keep what fine-tuning taught them. Name the pretrained model that this "
    "one started from, and they go back to it."
)
_FLAGS = {
    "factory": "the model's starting point (--base, or a factory with --weights)",
    "recipe": "--recipe",
    "classes": "--forgotten, as it forgets only whole classes",
}


@with_model_options
def command(
    model: ModelArgument,
    data: DataArgument,
    out: FolderOption,
    options: dict[str, Any],
    forgotten: ClassesOption = None,
    forget_ids: IdsOption = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="One from `vestige list`, or module:Name.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A method's setting. Repeatable.")
    ] = None,
    base: BaseOption = None,
    recipe: Annotated[str | None, RECIPE] = None,
    stop: Annotated[bool, typer.Option(help="Let the stop rule find the rate and the epochs.")] = True,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the result.")] = 0,
    check: CheckOption = False,
) -> None:
    """Make a model forget classes or records, save it as a new model, and audit it."""
    require_extra("torch", "train", "vestige unlearn")
    from vestige.api.unlearning_record import REPORT, check_earlier_request, write_audit, write_record
    from vestige.prediction.deletion import open_deletion
    from vestige.prediction.folders import new_folder
    from vestige.prediction.remaking import saved_and_reopened
    from vestige.unlearning.registry import (
        DEFAULT_LANGUAGE_METHOD,
        DEFAULT_METHOD,
        build_method,
        check_applies,
        needs_of,
    )
    from vestige.unlearning.unlearn import unlearn

    changes = assignments(settings or (), "--set")
    if method is not None:
        build_method(method, changes)  # a mistake shows before the model is opened
    with new_folder(out) as staged:
        deletion = open_deletion(model, data, forgotten or (), forget_ids, options | {"base": base})
        original = deletion.model
        reminders = check_earlier_request(options["weights"] or model, deletion)
        method = method or (DEFAULT_LANGUAGE_METHOD if deletion.feed.runner.language else DEFAULT_METHOD)
        check_applies(built := build_method(method, changes), original.module)
        needs = needs_of(built)
        how = None if recipe is None else parsed_recipe(recipe, pretrained=original.pretrained is not None)
        loads_its_weights = original.factory is not None and options["weights"] is None
        factory = None if loads_its_weights else deletion.factory(base)
        given = {"factory": factory, "recipe": how, "classes": deletion.classes}
        if lacking := [_FLAGS[need] for need in given if need in needs and not given[need]]:
            raise InputError(f"{method} needs {' and '.join(lacking)}.")
        if factory is None and original.pretrained is not None and method == DEFAULT_METHOD:
            reminders.append(_NO_BASE)
        warn(reminders)
        before = _before(deletion)
        say(f"Forgetting {deletion.summary}.")
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the notes repeat them
            result = unlearn(
                original.module,
                method,
                retain=deletion.retain,
                forget=deletion.forget if len(deletion.forget) else None,
                classes=[deletion.retain.class_names.index(name) for name in deletion.classes],
                settings=changes,
                factory=factory,
                recipe=how,
                stop=stop and _stop(before),
                seed=seed,
                progress=options["progress"],
            )
        seconds = round(time.perf_counter() - start, 1)
        saved = saved_and_reopened(original.with_module(result.model), staged, deletion.retain)
        audited, notes = None, [*deletion.warnings, *result.notes]
        try:
            if before is None:
                raise InputError("it needs rows that the model never saw, marked test in a split column.")
            audited = write_audit(deletion.outputs(saved), before, deletion.classes, staged)
        except InputError as error:  # a model that took long to make is kept
            notes.append(f"There was no audit: {error}")
        inputs = {
            "model": model,
            "weights": options["weights"],
            "base": base,
            "data": data,
            "forget_ids": forget_ids,
        }
        verdict = None if audited is None else audited.verdict
        write_record(
            staged,
            deletion,
            result,
            inputs,
            recipe=how and vars(how),
            seconds=seconds,
            notes=notes,
            verdict=verdict,
        )
    say(f"Ran {result.method} in {seconds:g} s.")
    warn(notes)
    if audited is not None:
        Console(highlight=False).print(audited.__rich__())
    if verdict == "inconclusive":
        say("vestige retrain trains references: give it this model, data and request, and --recipe.")
    say(f"Wrote the model to {out}" + ("" if audited is None else f", and the report to {out / REPORT}"))
    if check:
        exit_by(verdict or "inconclusive")


def _before(deletion: "Deletion") -> Outputs | Losses | None:
    """The original's outputs, which also show whether the labels mean what they were taken to."""
    from vestige.prediction.predict import fit_in_words, near_chance
    from vestige.readers.labels import looks_reordered

    if not len(deletion.audited):
        return None
    outputs = deletion.outputs(deletion.model)
    say(f"Ran the {outputs.source.reading}. {fit_in_words(outputs)}.")
    warn(outputs.warnings)
    if isinstance(outputs, Losses):
        return outputs
    if deletion.guessed_order and (near_chance(outputs) or looks_reordered(outputs)):
        raise InputError(
            "the model does not name its classes, and the data's order does not fit its predictions, so the "
            "wrong labels would be trained. List the model's classes in order with --class-names."
        )
    return outputs


def _stop(before: Outputs | Losses | None) -> bool | float:
    """Forgotten records should be predicted as often as unseen ones are, and a forgotten class never."""
    if isinstance(before, Losses):
        return False  # the rule goes by accuracy
    if before is None or before.split is None:
        return True
    return float((before.predictions == before.labels)[before.split == "test"].mean())
