"""Running a causal language model on a batch of texts. Its head works only where an answer is predicted."""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from torch import Tensor, nn
from torch.nn import functional as F

from vestige.errors import InputError
from vestige.training.calling import ANSWER, MASK, Inputs

if TYPE_CHECKING:
    from transformers import PreTrainedModel


def is_language_model(model: object) -> bool:
    """Whether it is a causal model of Transformers, with or without an adapter."""
    if not isinstance(model, nn.Module) or not callable(getattr(model, "can_generate", None)):
        return False
    known = cast("PreTrainedModel", model)
    return known.can_generate() and not known.config.is_encoder_decoder and language_head(model) is not None


def language_head(model: nn.Module) -> nn.Linear:
    return cast("Callable[[], nn.Linear]", model.get_output_embeddings)()


def predicting(x: Inputs) -> Tensor:
    """(rows, tokens − 1): true at each position whose next token is part of the answer."""
    assert isinstance(x, dict)
    return x[ANSWER][:, 1:] == 1


def with_end_of_turn(x: Inputs) -> Inputs:
    """Training teaches where an answer stops. That is never scored or unlearnt."""
    assert isinstance(x, dict)
    return x | {ANSWER: x[ANSWER].clamp(max=1)}


def answer_tokens(x: Inputs) -> Tensor:
    assert isinstance(x, dict)
    return x["input_ids"][:, 1:][predicting(x)]


def at_answers(states: Tensor, x: Inputs) -> Tensor:
    """(answer tokens, width), of (rows, positions, width). Prompt tuning adds positions at the front."""
    where = predicting(x)
    return states[:, -where.shape[1] :][where]


def answer_logits(model: nn.Module, x: Inputs, head: nn.Module | None = None) -> Tensor:
    """(answer tokens, vocabulary), row after row, in float32. `head` stands in for the model's own.

    The positions are picked inside the model, so that whatever it does to its logits is still done.
    """
    assert isinstance(x, dict)
    if not is_language_model(model):
        raise InputError(f"these texts have no labels, and a {type(model).__name__} is no causal model.")
    own, picked = language_head(model), []

    def pick(_: nn.Module, given: tuple[Tensor, ...]) -> Tensor:
        picked.append(at_answers(given[0], x)[None])
        return picked[0] if head is None else picked[0][:, :0]

    hooks = [own.register_forward_pre_hook(pick)]
    if head is not None:
        hooks.append(own.register_forward_hook(lambda *_: head(picked[0].float())))
    try:
        # The last token predicts nothing that is scored.
        output = model(input_ids=x["input_ids"][:, :-1], attention_mask=x[MASK][:, :-1], use_cache=False)
    except IndexError as error:
        raise InputError(
            f"the model cannot take these {x[MASK].shape[1]:,} tokens: the text is too long for it, or the "
            "tokenizer is another model's."
        ) from error
    finally:
        for hook in hooks:
            hook.remove()
    logits: Tensor = output.logits[0] if picked else at_answers(output.logits, x)
    return logits.float()


def by_row(values: Tensor, x: Inputs, elsewhere: float = 0.0) -> Tensor:
    """One value for each answer token, laid out as (rows, tokens − 1)."""
    where = predicting(x)
    return values.new_full(where.shape, elsewhere).masked_scatter(where, values)


def answer_losses(model: nn.Module, x: Inputs) -> Tensor:
    """Each row's negative log-likelihood, summed over its answer."""
    return by_row(F.cross_entropy(answer_logits(model, x), answer_tokens(x), reduction="none"), x).sum(1)


def answer_cross_entropy(model: nn.Module, x: Inputs) -> Tensor:
    """The mean over all of the batch's answer tokens."""
    return F.cross_entropy(answer_logits(model, x), answer_tokens(x))
