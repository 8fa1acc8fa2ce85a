"""Whether a model would still say its answers, as one teacher-forced pass shows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn

from vestige.training.answers import answer_logits, answer_tokens, by_row, predicting
from vestige.training.calling import Inputs
from vestige.training.data import Data
from vestige.training.inference import evaluating

RARE = 0.01
"""A token is gone once it is this unlikely, and is not the model's first choice."""

_LEFT = 0.25  # the share of an answer's key tokens that may remain: the end of a word follows from its start
_COMMON = 0.1  # a token in more of the retained answers than this is their phrasing
_SELDOM = 0.25  # unless it follows the token before it no more often than this, as one digit does another
_ROWS = 512


class KeyTokens:
    """The tokens that carry an answer's fact. A model that spoils only the phrasing still knows it.

    They are those that are neither in the prompt nor the retained answers' phrasing or, failing that, the
    rarest.
    """

    def __init__(self, retain: Data | None, batch_size: int) -> None:
        self._batch_size = batch_size
        sample = () if retain is None else retain.spread(_ROWS).batches(1)
        answers = [answer_tokens(x).tolist() for x, _, _ in sample]
        holders = Counter(token for answer in answers for token in set(answer))
        self._shares = {token: count / len(answers) for token, count in holders.items()}
        self._counts = Counter(token for answer in answers for token in answer)
        self._pairs = Counter(pair for answer in answers for pair in pairwise(answer))
        self._words = _words({} if retain is None else retain.vocabulary())

    def spellings(self, tokens: Tensor, width: int) -> Tensor:
        """A (tokens, width) mask of the same text. A model that may not say " Oslo" tries "Oslo"."""
        words = torch.cat([self._words[:width], torch.arange(min(width, len(self._words)), width)])
        words = words.to(tokens.device)
        return words[tokens, None] == words

    def of(self, x: Inputs) -> Tensor:
        """A mask, as (rows, tokens − 1)."""
        assert isinstance(x, dict)
        answer, ids = predicting(x), x["input_ids"]
        prompt = ids[:, :-1].masked_fill(answer.cumsum(1) > answer.long(), -1)
        copied = (ids[:, 1:, None] == prompt[:, None]).any(2)
        usual = [[self._as_phrasing(*pair) for pair in pairwise(row)] for row in ids.tolist()]
        shares = (torch.tensor(usual, device=ids.device) + 2 * copied).masked_fill(~answer, torch.inf)
        return shares <= shares.amin(1, keepdim=True).clamp(min=_COMMON)

    def _as_phrasing(self, before: int, token: int) -> float:
        """The share of the retained answers that hold it. Common tokens in a rare order spell a fact."""
        is_rare_order = self._pairs[before, token] <= _SELDOM * self._counts[before]
        is_fact = is_rare_order and self._shares.get(before, 0) > _COMMON
        return 0.0 if is_fact else self._shares.get(token, 0.0)

    def said(self, model: nn.Module, data: Data) -> float:
        """The share of the answers that are not gone."""
        left = [_share(first | (chance > RARE), key) for key, first, chance in self._forecasts(model, data)]
        return int((torch.cat(left) > _LEFT).sum()) / len(data)

    def kept(self, model: nn.Module, data: Data) -> float:
        """The mean share of an answer's key tokens that are the model's first choice."""
        shares = [_share(first, key) for key, first, _ in self._forecasts(model, data)]
        return float(torch.cat(shares).sum()) / len(data)

    def loss(self, model: nn.Module, data: Data) -> float:
        """The mean loss of the key tokens."""
        chances = torch.cat([chance[key] for key, _, chance in self._forecasts(model, data)])
        return -float(chances.log().mean())

    def _forecasts(self, model: nn.Module, data: Data) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """For each batch: the key tokens, those that are the first choice, and each one's probability."""
        for x, _, _ in data.batches(self._batch_size):
            with evaluating(model):
                log_probs = answer_logits(model, x).log_softmax(1)
            own = log_probs.masked_fill(~self.spellings(answer_tokens(x), log_probs.shape[1]), -torch.inf)
            yield self.of(x), by_row(own.amax(1) == log_probs.amax(1), x), by_row(own.logsumexp(1).exp(), x)


def _words(vocabulary: Mapping[str, int]) -> Tensor:
    """For each token, the id of one that differs from it at most by a space before it and by letter case."""
    words, first = list(range(1 + max(vocabulary.values(), default=-1))), dict[str, int]()
    for token, number in vocabulary.items():
        text = token.lstrip("Ġ▁ ")
        words[number] = first.setdefault(text.lower() if text.isascii() else text, number)
    return torch.tensor(words, dtype=torch.long)


def _share(holds: Tensor, among: Tensor) -> Tensor:
    return (holds & among).sum(1) / among.sum(1)
