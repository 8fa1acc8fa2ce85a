"""Unlikelihood training on an answer's key tokens. With the stop rule, it is the default for texts."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.training.answers import answer_logits, answer_tokens, by_row
from vestige.training.data import Batch
from vestige.training.settings import Chance, Positive
from vestige.unlearning.language.key_tokens import RARE, KeyTokens
from vestige.unlearning.language.tuning import TextTuning
from vestige.unlearning.request import Request


@dataclass(frozen=True, kw_only=True)
class Unlikelihood(TextTuning):
    """Minimise γ·mean log(1 + odds(p) / odds(ε)) + CE(retain).

    p is the probability of a key token, in any spelling: one of the answer that is neither in its prompt nor
    common phrasing. The mean is over a row's key tokens and then over the rows. With ε = ½ this is the
    paper's −log(1 − p). A token is pushed down at full strength however sure the model is, and let go
    below ε.
    """

    epsilon: Chance = RARE / 10
    gamma: Positive = 0.1

    needs = ("texts", "forget", "retain")
    source = "Welleck et al. 2020"

    def __call__(self, model: nn.Module, request: Request) -> None:
        keys = KeyTokens(request.retain, self.batch_size)
        aim = math.log(self.epsilon / (1 - self.epsilon))

        def forget_term(model: nn.Module, batch: Batch) -> Tensor:
            logits = answer_logits(model, batch.x)
            same = keys.spellings(answer_tokens(batch.x), logits.shape[1])
            own, others = (logits.masked_fill(hidden, -torch.inf).logsumexp(1) for hidden in (~same, same))
            excess, key = by_row(F.softplus(own - others - aim), batch.x), keys.of(batch.x)
            return self.gamma * ((excess * key).sum(1) / key.sum(1)).mean()

        with self.moving(model) as moving:
            self.minimise(moving, request, forget_term, 1.0)
