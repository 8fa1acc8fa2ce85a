"""Running a model's lower layers once for each batch, however many epochs its upper layers train."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.progress import tracked
from vestige.training.calling import Inputs, forward, leading
from vestige.training.data import Data
from vestige.training.inference import evaluating
from vestige.training.layers import output_of, overridden
from vestige.training.loop import Trainer

_BYTES = 2**30


Event = Literal["start", "gave a tensor", "gave something else"]


def trace(model: nn.Module, x: Inputs) -> list[tuple[nn.Module, Event]]:
    """Every start and end of a module in one pass, in order."""
    events: list[tuple[nn.Module, Event]] = []

    def end(module: nn.Module, inputs: object, output: object) -> None:
        events.append((module, "gave a tensor" if isinstance(output, Tensor) else "gave something else"))

    with ExitStack() as hooks, evaluating(model):
        for module in model.modules():
            hooks.enter_context(
                module.register_forward_pre_hook(lambda each, _: events.append((each, "start")))
            )
            hooks.enter_context(module.register_forward_hook(end))
        forward(model, x)
    return events


class LowerPart:
    """The modules that run before `upper`, as far as the last one's output can stand in for them all.

    How a model wires its modules is unknown, so each place to cut is tried on the batch `x`, from the top.
    If none gives the same logits, there are no `modules`, and every pass runs the whole model.
    """

    def __init__(self, model: nn.Module, upper: Sequence[nn.Module], x: Inputs) -> None:
        self._model = model
        events = trace(model, x)
        runs = Counter(module for module, event in events if event == "start")
        start = next(index for index, (module, _) in enumerate(events) if module in upper)
        ended = [
            (module, event) for module, event in events[:start] if event != "start" and runs[module] == 1
        ]
        self.finished = [module for module, _ in ended]
        done = [module for module, event in ended if event == "gave a tensor"]
        with evaluating(model):
            expected = forward(model, x)
        for count in range(len(done), -1, -1):
            inner = {each for module in done[:count] for each in module.modules() if each is not module}
            self.modules = [module for module in done[:count] if module not in inner]
            if self._stands_in(x, expected):
                break

    def output(self, x: Inputs) -> Tensor | None:
        """What `replay` needs. The model runs no further than that."""
        if not self.modules:
            return None
        with evaluating(self._model):
            return output_of(self.modules[-1], lambda: forward(self._model, x))

    def replay(self, x: Inputs, output: Tensor | None) -> Tensor:
        """The model's logits, with the lower part's output known."""
        if output is None:
            return forward(self._model, x)
        answer = output.clone()  # only the last module's is used, and it may be overwritten
        with overridden((module, "forward", lambda *_, **__: answer) for module in self.modules):
            return forward(self._model, x)

    def _stands_in(self, x: Inputs, expected: Tensor) -> bool:
        try:
            with evaluating(self._model):
                output = self.output(x)
                return output is not None and torch.equal(self.replay(x, output), expected)
        except Exception:  # the model's own code, given what it did not expect
            return False


def fit_upper(trainer: Trainer, lower: LowerPart, data: Data) -> None:
    """Train on the cross-entropy, with the lower part run once if its outputs fit in memory.

    The rows are then dealt into batches once, without augmentation, and each epoch shuffles the batches.
    """
    x = data.sample(trainer.model)
    output = lower.output(x)
    if output is None or (output.nbytes + leading(x).nbytes) / len(leading(x)) * len(data) > _BYTES:
        trainer.fit(data)
        return
    count = data.batch_count(trainer.recipe.batch_size, training=True)
    batches = map(data.take, torch.randperm(len(data)).tensor_split(count))
    known = [(batch, lower.output(batch.x)) for batch in tracked(batches, count)]

    def loss(model: nn.Module, index: int) -> Tensor:
        batch, output = known[index]
        return F.cross_entropy(lower.replay(batch.x, output), batch.y)

    for _ in trainer.epochs():
        trainer.run(torch.randperm(count).tolist(), count, loss)
