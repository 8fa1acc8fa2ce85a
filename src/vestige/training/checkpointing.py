"""Gradient checkpointing: a block's activations are worked out again when its gradients need them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from torch import nn
from torch.utils.checkpoint import checkpoint

from vestige.training.answers import blocks_of


@contextmanager
def checkpointed(model: nn.Module, asked: bool) -> Iterator[None]:
    """If it is asked for, or the model came with it turned on.

    This stands in for Transformers' own, which does nothing without dropout's training mode, and whose
    reentrant kind cannot give the gradients of chosen weights alone.
    """
    own = [module for module in model.modules() if vars(module).get("gradient_checkpointing") is True]
    with ExitStack() as undo:

        def change(owner: object, name: str, value: object) -> None:
            if name in vars(owner):
                undo.callback(setattr, owner, name, getattr(owner, name))
            else:
                undo.callback(delattr, owner, name)
            setattr(owner, name, value)

        if asked or own:
            for module in own:
                change(module, "gradient_checkpointing", False)
            for block in blocks_of(model):
                change(block, "forward", partial(checkpoint, block.forward, use_reentrant=False))
            if getattr(config := getattr(model, "config", None), "use_cache", False):
                change(config, "use_cache", False)  # a block that runs twice would fill it twice
        yield
