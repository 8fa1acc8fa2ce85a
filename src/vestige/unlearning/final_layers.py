"""RetrFinal (EU-k) and FtFinal (CF-k): train only the last layers, on the retain set."""

from dataclasses import dataclass

from torch import nn

from vestige.errors import InputError
from vestige.training.data import Data
from vestige.training.head import features, gives_logits
from vestige.training.inference import first_outputs
from vestige.training.layers import Normalising, Weighted, recording
from vestige.training.loop import fit
from vestige.training.settings import Amount, Count, Momentum, Size
from vestige.unlearning.parts import recipe_of
from vestige.unlearning.request import Request
from vestige.unlearning.stopping import Stepping

_Layer = Weighted | Normalising


@dataclass(frozen=True, kw_only=True)
class _FinalLayers(Stepping):
    layers: Size = 1
    lr: Amount = 0.05
    epochs: Count = 10
    batch_size: Size = 128
    momentum: Momentum = 0.9
    weight_decay: Amount = 5e-4

    needs = ("retain", "head")

    def train(self, model: nn.Module, final: list[_Layer], request: Request) -> None:
        data, stops = request.retain, (self.stop_at, self.guard) != (None, None)
        head, recipe = final[-1], recipe_of(self, schedule="cosine")
        assert isinstance(head, nn.Linear)
        if len(final) == 1 and data.fixed and not stops and gives_logits(model, head, data):
            # The frozen layers would give the same features in every epoch, so they run once.
            fit(head, Data.from_arrays(features(model, data, head), data.labels), recipe)
            return
        parameters = [parameter for layer in final for parameter in layer.parameters()]
        frozen = [module for module in model.modules() if module not in final]
        self.trainer(model, request, recipe, parameters=parameters, frozen=frozen).fit(data)


@dataclass(frozen=True, kw_only=True)
class RetrainFinal(_FinalLayers):
    """Initialise the last `layers` layers afresh and train them alone.

    The rate follows one cosine. The frozen part stays in evaluation mode, so its BatchNorm statistics do not
    move, as they do in the authors' code.
    """

    source = "Goel et al. 2022 (EU-k)"

    def __call__(self, model: nn.Module, request: Request) -> None:
        final = _final_layers(model, request, self.layers)
        for layer in final:
            layer.reset_parameters()
        self.train(model, final, request)


@dataclass(frozen=True, kw_only=True)
class FinetuneFinal(_FinalLayers):
    """Keep training the last `layers` layers alone. Otherwise like `RetrainFinal`."""

    source = "Goel et al. 2022 (CF-k)"

    def __call__(self, model: nn.Module, request: Request) -> None:
        self.train(model, _final_layers(model, request, self.layers), request)


def _final_layers(model: nn.Module, request: Request, count: int) -> list[_Layer]:
    """The last `count` linear or convolutional layers up to the head, and the normalisation between."""
    head = request.head(model)
    with recording([module for module in model.modules() if isinstance(module, _Layer)]) as calls:
        first_outputs(model, request.retain)
    ran = [layer for layer in dict.fromkeys(call.layer for call in calls) if isinstance(layer, _Layer)]
    ran = ran[: ran.index(head) + 1]
    weighted = [index for index, layer in enumerate(ran) if isinstance(layer, Weighted)]
    if count > len(weighted):
        raise InputError(
            f"layers is {count}, but the model runs {len(weighted)} linear or convolutional layers."
        )
    return [layer.requires_grad_(True) for layer in ran[weighted[-count] :]]
