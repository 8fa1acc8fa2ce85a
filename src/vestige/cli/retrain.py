"""`vestige retrain`: references for an audit, trained from the start without what is to be forgotten."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from vestige.cli.deletion_options import (
    RECIPE,
    BaseOption,
    ClassesOption,
    FolderOption,
    IdsOption,
    ModelArgument,
    parsed_recipe,
    say,
    warn,
)
from vestige.cli.model_options import DataArgument, with_model_options
from vestige.errors import InputError, require_extra


@with_model_options
def command(
    model: ModelArgument,
    data: DataArgument,
    out: FolderOption,
    recipe: Annotated[str, RECIPE],
    options: dict[str, Any],
    forgotten: ClassesOption = None,
    forget_ids: IdsOption = None,
    base: BaseOption = None,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many references to train.")] = 3,
    keep: Annotated[bool, typer.Option("--keep", help="Save each model too, for vestige.probe.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="The first reference's seed; the others count up.")] = 1,
) -> None:
    """Retrain without some classes or records, and write the outputs that an audit takes as references."""
    require_extra("torch", "train", "vestige retrain")
    from vestige.api.unlearning_record import check_earlier_request
    from vestige.prediction.deletion import open_deletion
    from vestige.prediction.folders import new_folder
    from vestige.prediction.predict import fit_in_words
    from vestige.prediction.remaking import saved_and_reopened
    from vestige.training.loop import train

    names = [f"reference-{seed + number}.npz" for number in range(count)]
    with new_folder(out) as staged:
        deletion = open_deletion(model, data, forgotten or (), forget_ids, options | {"base": base})
        reminders = check_earlier_request(options["weights"] or model, deletion)
        how = parsed_recipe(recipe, pretrained=deletion.model.pretrained is not None)
        if (factory := deletion.factory(base)) is None:
            raise InputError(f"name the pretrained model that {model} was fine-tuned from with --base.")
        if not len(deletion.audited):
            raise InputError(f"{data}: marks no rows as test, and an audit of records needs some.")
        say(f"Retraining without {deletion.summary}.")
        rate = f"{how.optimizer} at {how.lr:g} ({how.schedule})"
        say(f"{how.epochs} epochs of {rate}, in batches of {how.batch_size}.")
        warn([*reminders, *deletion.warnings])
        for number, name in enumerate(names, seed):
            place, progress = options["device"], options["progress"]
            module = train(factory, deletion.retain, how, seed=number, device=place, progress=progress)
            reference = deletion.model.with_module(module)
            if keep:
                (folder := staged / Path(name).stem).mkdir()
                saved_and_reopened(reference, folder, deletion.retain)
            outputs = deletion.outputs(reference)
            outputs.save(staged / name)
            say(f"{name}: {fit_in_words(outputs).lower()} on the {len(outputs):,} audited rows.")
    flags = shlex.join(word for name in names for word in ("--reference", str(out / name)))
    say(f"Give vestige audit: {flags}")
