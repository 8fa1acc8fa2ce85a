"""How a worker builds a study's networks, and feeds them its data."""

import copy
import inspect
import json
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from vestige.errors import InputError, unknown_name
from vestige.models.hugging_face.bases import load_base
from vestige.models.hugging_face.encoding import encode, token_limit
from vestige.models.hugging_face.files import Config, Pretrained
from vestige.models.hugging_face.loading import load_pretrained
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import WorkerContext
from vestige.study.engine.keys import Key, digest, if_set
from vestige.study.tasks.former_settings import keyed_settings
from vestige.study.tasks.rows import DataRows
from vestige.study.tasks.sources import Code, Sources, importable
from vestige.tables.names import Array
from vestige.training.augment import Augment
from vestige.training.data import Data
from vestige.training.devices import choose_device, seeded
from vestige.training.networks import Norm, build_network
from vestige.training.recipe import Recipe
from vestige.training.texts import TextRows

_bases: dict[str, Pretrained] = {}  # the last one that this process opened


@dataclass(frozen=True)
class Architecture:
    """A built-in network by its `name`, the user's `code`, or the Hugging Face model in `folder`.

    Attributes:
        folder: The digest of each file, by name.
        start: The digest of weights that replace the random ones.
        trainable: The modules that are trained. Without any, all are.
    """

    name: str
    width: int | None = None
    norm: Norm = "batch"
    code: Code | None = None
    arguments: Mapping[str, object] = field(default_factory=dict)
    folder: Mapping[str, str] = field(default_factory=dict)
    start: str = ""
    trainable: tuple[str, ...] = ()

    def key(self) -> Key:
        added = if_set(
            code=self.code,
            arguments=self.arguments,
            folder=self.folder,
            start=self.start,
            trainable=self.trainable,
        )
        return {"name": self.name, "width": self.width, "norm": self.norm, **added}

    @property
    def sources(self) -> Sources:
        return {} if self.code is None else self.code.sources

    def config(self, files: Mapping[str, bytes]) -> Mapping[str, Config]:
        """Empty unless it is a Hugging Face model."""
        return json.loads(files[self.folder["config.json"]]) if self.folder else {}

    def build(self, context: WorkerContext) -> nn.Module:
        """A network to train. Whatever is not pretrained is drawn from PyTorch's generator."""
        shape, classes = context.data.input_shape, len(context.data.class_names)
        if self.folder:
            model: nn.Module = self._opened(context).model
        elif self.code is not None:
            model = _own_network(self.code, self.arguments, shape, classes)
        else:
            model = build_network(self.name, shape, classes, width=self.width, norm=self.norm)
        if self.start:
            model.load_state_dict(safetensors.torch.load(context.files[self.start]), strict=False)
        return self._with_frozen_layers(model)

    def empty(self, context: WorkerContext) -> nn.Module:
        """A network to fill with stored weights."""
        if self.folder:
            return self._with_frozen_layers(copy.deepcopy(self.base(context).model))
        with seeded(0):
            return self.build(context)

    def pretrained_weights(self, context: WorkerContext) -> Mapping[str, Tensor]:
        """What an `empty` network holds already, and so need not be stored again."""
        if not self.folder:
            return safetensors.torch.load(context.files[self.start]) if self.start else {}
        model = self.base(context).model
        if not context.data.has_classes:
            return dict(model.state_dict())
        body = f"{model.base_model_prefix}."
        # A base without a pooler gets a random one.
        return {
            n: each for n, each in model.state_dict().items() if n.startswith(body) and ".pooler." not in n
        }

    def base(self, context: WorkerContext) -> Pretrained:
        key = digest([self.folder, context.data.class_names])
        if key not in _bases:
            _bases.clear()
            with seeded(0):
                _bases[key] = self._opened(context)
        return _bases[key]

    def _opened(self, context: WorkerContext) -> Pretrained:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, file in self.folder.items():
                Path(folder, name).write_bytes(context.files[file])
            names = context.data.class_names
            return load_base(folder, names) if names else load_pretrained(folder)

    def _with_frozen_layers(self, model: nn.Module) -> nn.Module:
        modules = dict(model.named_modules())
        if self.trainable:
            model.requires_grad_(False)
        for name in self.trainable:
            if name not in modules:
                raise unknown_name("trainable module", name, filter(None, modules))
            modules[name].requires_grad_(True)
        return model


def _own_network(
    code: Code, arguments: Mapping[str, object], shape: tuple[int, ...], classes: int
) -> nn.Module:
    with importable(code.sources):
        function = code.load()
        offered = {"classes": classes, "num_classes": classes, "input_shape": shape}
        try:
            wanted = inspect.signature(function).parameters
            model = function(**{**{name: offered[name] for name in wanted if name in offered}, **arguments})
        except Exception as error:  # the user's code
            raise InputError(f"{code.name} failed: {type(error).__name__}: {error}") from error
    if not isinstance(model, nn.Module):
        raise InputError(f"{code.name} must return an nn.Module, not {type(model).__name__}.")
    return model


@dataclass(frozen=True)
class ModelSpec:
    """What all the models of a study have in common."""

    data_digest: str
    augment: Augment
    network: Architecture
    recipe: Recipe
    prompts_and_answers: bool = False
    """Earlier releases laid such texts out otherwise, so their stored models and scores are no match."""

    def key(self) -> Key:
        recipe = keyed_settings(self.recipe, asdict(self.recipe))
        return {
            "data_digest": self.data_digest,
            "augment": self.augment,
            "network": self.network,
            "recipe": recipe,
            **if_set(prompts_and_answers=self.prompts_and_answers),
        }

    def model(self, weights: bytes, context: WorkerContext) -> nn.Module:
        model = self.network.empty(context)
        model.load_state_dict({**self.network.pretrained_weights(context), **safetensors.torch.load(weights)})
        return model.to(choose_device(context.device)).eval()

    def packed(self, model: nn.Module, context: WorkerContext) -> bytes:
        """The weights that `model` takes back. Those that are still the pretrained ones are left out."""
        kept = self.network.pretrained_weights(context)
        state = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
        return pack({n: each for n, each in state.items() if n not in kept or not torch.equal(each, kept[n])})

    def training_part(self, context: WorkerContext) -> Data:
        return self._data(context.data.x_train, context.data.y_train, self.augment, context)

    def plain(self, context: WorkerContext, rows: DataRows) -> Data:
        """The rows without augmentation."""
        return self._data(rows.inputs(context.data), rows.labels(context.data), "none", context)

    def _data(self, x: Array, y: Ints, augment: Augment, context: WorkerContext) -> Data:
        if not self.network.folder:
            return Data.from_arrays(x, y, mean=context.data.mean, std=context.data.std, augment=augment)
        if not context.data.has_classes:
            return Data.from_function(self.texts(x, context).batch, y)
        base = self.network.base(context)
        limit = token_limit(base)
        return Data.from_function(lambda rows: encode(base, _listed(x[rows]), limit), y)

    def texts(self, x: Array, context: WorkerContext) -> TextRows:
        """A language model's rows."""
        base = self.network.base(context)
        return TextRows(base.preprocessor, _listed(x), limit=token_limit(base))


def _listed(x: Array) -> list[object]:
    """Images, texts, or pairs of texts as tuples."""
    if x.dtype.kind != "U":
        return list(x)
    return x.tolist() if x.ndim == 1 else list(map(tuple, x.tolist()))


def pack(state: Mapping[str, Tensor]) -> bytes:
    """safetensors refuses tied weights and channels-last ones, so each gets a plain copy."""
    plain = torch.contiguous_format
    return safetensors.torch.save({name: each.clone(memory_format=plain) for name, each in state.items()})
