"""Finding a model's last linear layer by running the model, and reading the features that enter it."""

import torch
from torch import Tensor, nn

from vestige.errors import InputError, unknown_name
from vestige.training.calling import Inputs, forward
from vestige.training.data import Data
from vestige.training.inference import BATCH_SIZE, evaluating, first_outputs
from vestige.training.layers import Call, recording


def _picked(call: Call, outputs: Tensor) -> Call:
    """A decoder's head runs on every token, and one gives the model's output: the call at that one."""
    if call.output.ndim != 3 or call.output.shape[::2] != outputs.shape:
        return call
    token = (call.output.detach() - outputs.detach()[:, None]).abs().sum(2).argmin(1)
    rows = torch.arange(len(token), device=token.device)
    return Call(call.layer, call.input[rows, token], call.output[rows, token])


def _gives(call: Call, outputs: Tensor) -> bool:
    """Whether the layer's output is the model's, a log-softmax aside."""
    if call.output.shape != outputs.shape:
        return False
    return torch.equal(call.output, outputs) or torch.allclose(call.output.log_softmax(1), outputs, atol=1e-5)


def gives_logits(model: nn.Module, head: nn.Linear, data: Data) -> bool:
    """Whether the head's output is the model's. A named head may be followed by, say, a temperature."""
    with recording([head]) as calls:
        outputs = first_outputs(model, data)
    return _gives(_picked(calls[-1], outputs), outputs)


def _linears(model: nn.Module) -> dict[str, nn.Linear]:
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}


def named_head(model: nn.Module, name: str) -> nn.Linear:
    linears = _linears(model)
    if name not in linears:
        raise unknown_name("linear layer", str(name), linears)
    return linears[name]


def find_head(model: nn.Module, data: Data | Inputs, name: str | None = None) -> nn.Linear:
    """The linear layer whose output the model returns, or the one with this name in `named_modules()`."""
    linears = _linears(model)
    with recording(list(linears.values())) as calls:
        outputs = first_outputs(model, data)
    # Scores that are pooled over the tokens have no one token's features.
    calls = [picked if _gives(picked := _picked(call, outputs), outputs) else call for call in calls]
    if name is not None:
        head: nn.Module = named_head(model, name)
    elif matching := [call.layer for call in calls if _gives(call, outputs)]:
        head = matching[-1]
    else:
        hint = f" Name it with head=, from: {', '.join(map(repr, linears))}." if linears else ""
        raise InputError(f"found no linear head: no nn.Linear gives the model's output.{hint}")
    own = [call for call in calls if call.layer is head]
    if len(own) != 1 or own[0].output.shape != outputs.shape:
        raise InputError(
            f"the head must run once and give the model's {outputs.shape[1]} outputs for each row."
        )
    if not isinstance(head.weight, nn.Parameter):
        raise InputError("the head's weight is computed from other parameters. Remove that parametrisation.")
    assert isinstance(head, nn.Linear)
    return head


def forward_with_features(model: nn.Module, head: nn.Linear, x: Inputs) -> tuple[Tensor, Tensor]:
    """The logits and the head's input, from one pass."""
    with recording([head]) as calls:
        outputs = forward(model, x)
    return outputs, _picked(calls[-1], outputs).input


def features(model: nn.Module, data: Data, head: nn.Linear | None = None) -> Tensor:
    """The head's input for every row in order, without augmentation, on the model's device."""
    head = find_head(model, data) if head is None else head
    with evaluating(model):
        batches = data.for_model(model).batches(BATCH_SIZE)
        return torch.cat([forward_with_features(model, head, batch.x)[1] for batch in batches])


def set_rows(head: nn.Linear, weight: Tensor, bias: Tensor | None) -> None:
    """Give the head other rows, and so possibly another number of outputs."""
    head.weight = nn.Parameter(weight.detach().clone(), head.weight.requires_grad)
    if bias is not None:
        head.bias = nn.Parameter(bias.detach().clone(), head.bias.requires_grad)
    head.out_features = len(weight)
