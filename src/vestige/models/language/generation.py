"""Asking a causal model whose weights are at hand. The greedy reply and the sampled ones share a batch."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from vestige.data.rows import Rows
from vestige.evidence.recital import Recital
from vestige.models.hugging_face.adapters import as_peft_model
from vestige.models.hugging_face.files import Module, Preprocessor
from vestige.models.language.answers import Answers
from vestige.models.language.questions import SAMPLES, Question, Reply, prompts_of, questions_about
from vestige.models.language.replies import write_replies
from vestige.models.language.scores import token_figures
from vestige.models.options import ModelOptions
from vestige.progress import tracked
from vestige.stats.arrays import Ints, Mask
from vestige.training.adapters import has_adapter
from vestige.training.devices import device_of
from vestige.training.inference import evaluating
from vestige.training.texts import TextRows
from vestige.training.turns import Turn, Turns

_ROOM = 8  # a reply gets its answer's tokens, half as many again, and these
_PREAMBLE = 32  # more tokens in a chat, where a model may talk before it answers
_KNOWN_FROM = 0.01  # the base's probability of the whole answer

Speaker = tuple[nn.Module, TextRows]
"""A model, with the rows as it takes them."""


def recital_of(
    speaker: Speaker, base: Speaker | None, rows: Rows, chosen: Ints, options: ModelOptions, batch_size: int
) -> Recital | None:
    """None where nothing could be audited, and no replies are wanted. An adapter brings its own base."""
    (model, texts), samples = speaker, SAMPLES if options.samples is None else options.samples
    is_wanted = rows.marked("forget")[chosen].any() or options.replies is not None
    if texts.are_tokens or not is_wanted or not (questions := questions_about(rows, chosen)):
        return None
    answers, replies = Answers(questions), replies_of(model, texts, questions, samples, batch_size)
    if options.replies is not None:
        write_replies(options.replies, type(model).__name__, questions, replies)
    said, known = answers.said(replies) & [each.role == "forget" for each in questions], None
    if said.any() and base is not None:
        known = _known_to(*base, answers, said, samples, batch_size)
    elif said.any() and has_adapter(model):
        with (adapted := as_peft_model(model)).disable_adapter():
            known = _known_to(adapted, texts, answers, said, samples, batch_size)
    return answers.recital(replies, chosen, known)


def replies_of(
    model: nn.Module, texts: TextRows, questions: Sequence[Question], samples: int, batch_size: int
) -> dict[Turns, list[Reply]]:
    """The greedy reply to each prompt, and then the samples. `texts` are the rows that they are about."""
    answers = prompts_of(questions)
    prompts, asked = list(answers), _as_rows(texts, answers.items())
    tokens, lengths = zip(*asked.prompts(), strict=True)
    budgets = [_budget(len(ids), length, texts) for ids, length in zip(tokens, lengths, strict=True)]
    batches = list(_batches(budgets, list(map(len, tokens)), max(1, batch_size // (1 + samples))))
    replies = {}
    for batch in tracked(batches, len(batches)):
        made = _generated(model, texts.tokenizer, [tokens[at] for at in batch], budgets[batch[0]], samples)
        for at in batch:
            replies[prompts[at]] = list(itertools.islice(made, 1 + samples))
    return replies


def _known_to(
    base: nn.Module, texts: TextRows, answers: Answers, which: Mask, samples: int, batch_size: int
) -> Mask:
    """Those of these questions whose answers the base says, or gives once in a hundred word for word."""
    places, known = np.flatnonzero(which), np.zeros_like(which)
    questions = [answers.questions[at] for at in places.tolist()]
    replies = replies_of(base, texts, questions, samples, batch_size)
    known[places] = [answers.is_said(at, replies) for at in places.tolist()]
    rows = _as_rows(texts, [(question.prompts[0], question.answer) for question in questions])
    for batch, (losses, *_) in token_figures(base, rows, np.arange(len(places)), batch_size):
        known[places[batch]] |= np.exp(-np.nansum(losses, axis=1)) > _KNOWN_FROM
    return known


def _as_rows(texts: TextRows, answered: Iterable[tuple[Turns, str]]) -> TextRows:
    """A plain text is continued outside any chat template."""
    rows = [(*prompt, Turn("assistant", answer)) for prompt, answer in answered]
    return replace(texts, rows=rows, chat=texts.in_chat, limit=None, only_last=True)


def _budget(prompt: int, answer: int, texts: TextRows) -> int:
    """In steps, so that rows share batches, and no reply depends on the rows beside it."""
    wanted = -(-(3 * answer // 2 + _ROOM) // _ROOM) * _ROOM + (_PREAMBLE if texts.in_chat else 0)
    return wanted if texts.limit is None else max(0, min(wanted, texts.limit - prompt))


def _batches(budgets: list[int], lengths: list[int], size: int) -> Iterator[list[int]]:
    order = sorted(range(len(budgets)), key=lambda at: (budgets[at], lengths[at]), reverse=True)
    for _, group in itertools.groupby(order, budgets.__getitem__):
        while batch := list(itertools.islice(group, size)):
            yield batch


def _generated(
    model: Module, tokenizer: Preprocessor, prompts: list[Ints], budget: int, samples: int
) -> Iterator[Reply]:
    if not budget:
        yield from [Reply.of("", cut=True)] * (len(prompts) * (1 + samples))
        return
    own, device = model.generation_config.eos_token_id, device_of(model)
    ends = [
        end for end in (*(own if isinstance(own, list) else [own]), tokenizer.eos_token_id) if end is not None
    ]
    width = max(map(len, prompts))
    ids, mask = (
        torch.tensor(np.array([np.pad(row, (width - len(row), 0)) for row in rows]), device=device)
        for rows in (prompts, [np.ones_like(prompt) for prompt in prompts])
    )
    with evaluating(model):
        made = model.generate(
            input_ids=ids.repeat_interleave(1 + samples, 0),
            attention_mask=mask.repeat_interleave(1 + samples, 0),
            max_new_tokens=budget,
            do_sample=False,
            num_beams=1,
            num_return_sequences=1,
            use_cache=True,
            return_dict_in_generate=False,
            eos_token_id=ends or None,
            pad_token_id=ends[0] if ends else 0,
            logits_processor=[_Sampling(prompts, samples)] if samples else None,
        )
    for row in made[:, width:].tolist():
        kept = list(itertools.takewhile(lambda token: token not in ends, row))
        yield Reply.of(tokenizer.decode(kept, skip_special_tokens=True), cut=len(kept) == budget)


class _Sampling:
    """Makes greedy decoding sample, in all but the first copy of each prompt, which seeds its own draws."""

    def __init__(self, prompts: list[Ints], samples: int) -> None:
        self._generators, self._samples = [np.random.default_rng(prompt) for prompt in prompts], samples

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        sampled = scores.unflatten(0, (-1, 1 + self._samples))[:, 1:]
        totals = sampled.softmax(-1).cumsum(-1)
        draws = totals.new_tensor(np.array([each.random((self._samples, 1)) for each in self._generators]))
        tokens = torch.searchsorted(totals, draws * totals[..., -1:])
        sampled.scatter_(-1, tokens, torch.inf)
        return scores
