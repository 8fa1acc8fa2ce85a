"""The [network] table: which network it names, and the user's weights, checked before any job runs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.models.checkpoints import load_weights
from vestige.models.hugging_face.bases import refuse_checkpoint, refuse_tuned
from vestige.models.hugging_face.files import is_pretrained, local_folder
from vestige.models.hugging_face.loading import load_pretrained
from vestige.study.engine.jobs import WorkerContext
from vestige.study.engine.keys import digest
from vestige.study.spec.reading import Origin
from vestige.study.spec.schema import NetworkSection
from vestige.study.tasks.model_spec import Architecture, ModelSpec, pack
from vestige.study.tasks.rows import DataRows
from vestige.study.tasks.sources import code_of
from vestige.training.adapters import has_adapter
from vestige.training.data import Data
from vestige.training.head import find_head, set_rows
from vestige.training.inference import accuracy, check_fit, knows, skill, trial_rows
from vestige.training.networks import NETWORKS

_MODEL_FILES = ("*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors")
_LEAST_SKILL = 0.05
_KNOWS = "it knows the data before any training, so retraining would forget nothing."
_KEYS = {
    "built-in": {"width", "norm", "pretrained"},
    "own": {"arguments", "pretrained"},
    "Hugging Face": set(),
}


def architecture_of(section: NetworkSection, origin: Origin, files: dict[str, bytes]) -> Architecture:
    """A pretrained model's files are added to `files`."""
    name, beside = section.name, origin.folder / section.name
    with origin.at("network", "name"):
        if name not in NETWORKS and (beside.is_dir() or is_pretrained(name)):
            folder = local_folder(beside if beside.is_dir() else name)
            refuse_checkpoint(folder)
            paths = [path for pattern in _MODEL_FILES for path in folder.glob(pattern)]
            kept = {path.name: _add_file(path.read_bytes(), files) for path in paths}
            if "config.json" not in kept:
                raise InputError(f"{folder} has no config.json. Name the folder that save_pretrained wrote.")
            kind, found = "Hugging Face", Architecture("", folder=kept)
        elif ":" in name:
            code = code_of(name, origin.folder)
            kind, found = "own", Architecture(name, code=code, arguments=section.arguments)
        else:
            kind, found = "built-in", Architecture(name, section.width, section.norm)
    for key in sorted(section.model_fields_set & set().union(*_KEYS.values()) - _KEYS[kind]):
        raise origin.error(["network", key], f"does not apply to {name}, as to any {kind} network.")
    return replace(found, trainable=tuple(section.trainable))


def with_weights(
    spec: ModelSpec, section: NetworkSection, origin: Origin, context: WorkerContext, files: dict[str, bytes]
) -> tuple[ModelSpec, str]:
    """The spec with its starting weights, and the digest of the user's original, if there is one."""
    if not context.data.has_classes:
        with origin.at("network"):
            spec.network.empty(context)
        with origin.at("data", "name"):
            for part in (context.data.x_train, context.data.x_test):
                spec.texts(part, context).lengths(np.arange(len(part)))
        return spec, ""
    with origin.at("network"):
        if spec.network.folder:
            refuse_tuned(spec.network.config(files), context.data.class_names)
        elif context.data.x_train.dtype.kind == "U":
            raise InputError("texts need a Hugging Face model, which brings its tokenizer.")
        model = spec.network.empty(context)
        rows = spec.plain(context, DataRows(trial_rows(context.data.y_train)))
        if (outputs := check_fit(model, rows)) != len(context.data.class_names):
            raise InputError(
                f"it has {outputs} outputs, but the data has {len(context.data.class_names)} classes."
            )
        if knows(model, rows):
            raise InputError(f"{_KNOWS} Build it untrained, and name your checkpoint as weights.")
    if section.pretrained is not None:
        with origin.at("network", "pretrained"):
            body = _pretrained_body(model, origin.folder / section.pretrained, rows)
        spec = replace(spec, network=replace(spec.network, start=_add_file(body, files)))
    if section.weights is None:
        return spec, ""
    start = [each.clone() for each in model.parameters()]
    with origin.at("network", "weights"):
        _load_trained(model, origin.folder / section.weights, rows, context.data.class_names)
        if all(map(torch.equal, start, model.parameters())):
            raise InputError("training starts from these very weights, so retraining would forget nothing.")
    return spec, _add_file(spec.packed(model, context), files)


def _add_file(content: bytes, files: dict[str, bytes]) -> str:
    files[key := digest(content)] = content
    return key


def _pretrained_body(model: nn.Module, path: Path, rows: Data) -> bytes:
    """All but the head. The model is left with the file's own head too, if that fits."""
    own = set(find_head(model, rows).parameters())
    head = {name for name, each in model.named_parameters() if each in own}
    load_weights(model, path, without=head)
    body = pack({name: tensor for name, tensor in model.state_dict().items() if name not in head})
    try:
        load_weights(model, path)
    except InputError:  # its head is for another task
        return body
    if knows(model, rows):
        raise InputError(f"{_KNOWS} If it never saw what is to be forgotten, save it without its head.")
    return body


def _load_trained(model: nn.Module, path: Path, rows: Data, classes: tuple[str, ...]) -> None:
    if path.is_dir():
        trained = load_pretrained(path).model
        trained = trained.merge_and_unload() if has_adapter(trained) else trained
        names = Classes.of_labels(trained.config.id2label) or classes
        if sorted(names) != sorted(classes):
            raise InputError(
                f"its classes are not the data's: {sorted(set(names) ^ set(classes))[:5]} differ."
            )
        try:
            model.load_state_dict(trained.state_dict())
        except RuntimeError as error:
            raise InputError(f"is for another network: {str(error).splitlines()[1].strip()[:200]}") from error
        head, order = find_head(model, rows), [names.index(name) for name in classes]
        set_rows(head, head.weight[order], None if head.bias is None else head.bias[order])
    else:
        load_weights(model, path)
    if skill(model, rows) < _LEAST_SKILL:
        raise InputError(
            f"this model is right on only {accuracy(model, rows):.0%} of a few training rows of each class. "
            "Check mean and std under [data], and the order of the classes. Weights to start training from "
            "go in pretrained."
        )
