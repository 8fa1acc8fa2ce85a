"""A causal model's scores for each text. Only a few numbers a row outlive their batch."""

import copy
import zlib
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.progress import tracked
from vestige.readers.token_losses import loss_scores, mean_of_largest
from vestige.stats.arrays import Floats, Ints
from vestige.training.answers import answer_logits, answer_tokens, by_row, language_head
from vestige.training.calling import mapped
from vestige.training.devices import device_of, dtype_of
from vestige.training.inference import evaluating
from vestige.training.texts import TextRows

_MOST_LOGITS = 2**27  # in a batch of several rows: 512 MB
_IN_CACHE = 2**18  # logits that a CPU works on at once
_LEAST_VARIANCE = 1e-6
_RULED_OUT = -1e4  # the log-probability of a token whose logit is −inf
_NEGLIGIBLE = -60.0  # below this log-probability a token adds nothing to a moment, and only slows the sums


def text_scores(model: nn.Module, texts: TextRows, chosen: Ints, batch_size: int) -> dict[str, Floats]:
    """Every score of the chosen rows. Lower always means more familiar."""
    scores: dict[str, Floats] = {}
    for places, figures in token_figures(model, texts, chosen, batch_size):
        for name, values in _of_rows(*figures).items():
            scores.setdefault(name, np.empty(len(chosen)))[places] = values
    if not texts.are_tokens:
        sizes = (len(zlib.compress(texts.answer(row).encode(errors="replace"))) for row in chosen)
        scores["zlib"] = scores["loss"] / np.fromiter(sizes, np.float64)
    return scores


def token_figures(
    model: nn.Module, texts: TextRows, chosen: Ints, batch_size: int
) -> Iterator[tuple[Ints, list[Floats]]]:
    """For each batch, its places in `chosen` and `_of_tokens` as (rows, positions), with NaN elsewhere."""
    own, device = language_head(model), device_of(model)
    # Logits in half precision would move a token's loss by tenths.
    head = copy.deepcopy(own).float() if dtype_of(own).itemsize < 4 else None
    batches = list(_batches(texts.lengths(chosen), batch_size, _MOST_LOGITS // len(own.weight)))
    for places in tracked(batches, len(batches)):
        x = mapped(lambda each: each.to(device), texts.batch(chosen[places]))
        with evaluating(model):
            figures = _of_tokens(answer_logits(model, x, head), answer_tokens(x))
            broken = by_row(figures[0], x).isnan().any(1).cpu().numpy()
            laid_out = [by_row(each, x, torch.nan).cpu().double().numpy() for each in figures]
        if broken.any():
            raise InputError(f"the model gives NaN on row {chosen[places[broken.argmax()]] + 1}.")
        yield places, laid_out


def _batches(lengths: Ints, most_rows: int, most_tokens: int) -> Iterator[Ints]:
    """Rows of like length together. The longest come first, so that too little memory shows at once."""
    order, start = np.argsort(-lengths, kind="stable"), 0
    while start < len(order):
        end = start + max(1, min(most_rows, most_tokens // int(lengths[order[start]])))
        yield order[start:end]
        start = end


def _of_tokens(logits: Tensor, tokens: Tensor) -> list[Tensor]:
    """Each token's loss; the same in standard deviations of the model's own forecast; and 1 for a hit."""
    step = max(1, _IN_CACHE // logits.shape[1]) if logits.is_cpu else len(logits)
    parts = map(_of_some_tokens, logits.split(step), tokens[:, None].split(step))
    return [torch.cat(figure) for figure in zip(*parts, strict=True)]


def _of_some_tokens(logits: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    log_probs = logits.log_softmax(1)
    own = log_probs.gather(1, tokens)[:, 0].clamp(min=_RULED_OUT)
    hit = own > log_probs.scatter(1, tokens, -torch.inf).amax(1)  # a tie is no hit
    probs = log_probs.clamp_(min=_NEGLIGIBLE).exp()
    mean = torch.linalg.vecdot(probs, log_probs)
    variance = torch.linalg.vecdot(probs, log_probs.sub_(mean[:, None]).square_())
    return -own, (mean - own) / variance.clamp(min=_LEAST_VARIANCE).sqrt(), hit.float()


def _of_rows(losses: Floats, standardised: Floats, hits: Floats) -> dict[str, Floats]:
    no_later_miss = (hits == 0)[:, ::-1].cumsum(axis=1)[:, ::-1] == 0
    return loss_scores(losses) | {
        "min-k++": mean_of_largest(standardised),
        "exact-memorisation": -np.nanmean(hits, axis=1),
        "extraction-strength": -np.nanmean(hits * no_later_miss, axis=1),
    }
