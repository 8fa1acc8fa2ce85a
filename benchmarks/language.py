"""Scoring and asking distilgpt2, against its plain passes. Times are CPU time on one thread."""

import ctypes
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

import vestige
from benchmarks.prediction import cpu_time, peak_megabytes
from benchmarks.timing import Row

BASE = "distilbert/distilgpt2"
BATCH_SIZE, TOKENS, SCORES = 8, 64, 7
MMAP_THRESHOLD = -3  # glibc's number for that setting


def texts(tokenizer, count: int, tokens: int) -> list[str]:
    """Random words, one token each. All texts are equally long, so that the baseline pads nothing."""
    words = sorted(
        word[1:] for word in tokenizer.vocab if word[0] == "Ġ" and word[1:].isascii() and word.isalpha()
    )
    return [" " + " ".join(row) for row in np.random.default_rng(0).choice(words, (count, tokens))]


def asking(model, tokenizer) -> Iterator[Row]:
    """The baseline makes as many replies, of as many tokens, in one greedy and one sampled batch."""
    words = [text.split() for text in texts(tokenizer, 16, 24)]
    pairs = [(" " + " ".join(each[:16]), " ".join(each[16:])) for each in words]
    asked = tokenizer([prompt for prompt, _ in pairs], return_tensors="pt")
    generate = partial(model.generate, **asked, max_new_tokens=24, pad_token_id=tokenizer.eos_token_id)

    def plain(samples: int) -> None:
        generate(do_sample=False)
        if samples:
            generate(do_sample=True, top_k=0, num_return_sequences=samples)

    for samples in (3, 0):
        ask = partial(
            vestige.predict, (model, tokenizer), pairs, split=["forget", "test"] * 8, samples=samples
        )
        ours, theirs = np.min([[cpu_time(ask), cpu_time(partial(plain, samples))] for _ in range(2)], axis=0)
        work = f"Scoring {len(pairs)} answers and asking for each with {samples} samples, against `generate`"
        yield Row(work, ours, theirs, ours / theirs, 1.3, at_most=True)


def bytes_a_weight(tokenizer, width: int, method: str | None, lora: int) -> float:
    """What a whole `unlearn` adds to resident memory, from opening a random Llama to saving and auditing."""
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=16,
        num_attention_heads=4,
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = transformers.AutoModelForCausalLM.from_config(config, dtype="bfloat16")
        for each in (model, tokenizer):
            each.save_pretrained(folder / "model")
        weights = model.num_parameters()
        del model
        lines = [f"{part},{part[0]},{part[-1]}" for part in ("forget", "retain", "test")]
        (folder / "rows.csv").write_text("\n".join(["split,prompt,answer", *lines]))
        given = {"data": folder / "rows.csv", "base": folder / "model", "out": folder / "new", "samples": 0}
        settings = {"epochs": 2, "lr": 1e-4, "lora": lora}
        before = peak_megabytes(lambda: None)
        peak = peak_megabytes(partial(vestige.unlearn, folder / "model", method, settings=settings, **given))
    return (peak - before) * 2**20 / weights


def memory() -> Iterator[Row]:
    # A real model's tensors are so large that the allocator always gives them back. Let these be too.
    ctypes.CDLL(None).mallopt(MMAP_THRESHOLD, 2**17)
    tokenizer = transformers.ByT5Tokenizer()
    bytes_a_weight(tokenizer, 16, None, 8)  # the libraries' own code takes memory too
    for work, method, lora, target in (
        ("the default, with LoRA", None, 8, 5),
        ("NPO with LoRA", "npo", 8, 5),
        ("NPO on all weights", "npo", 0, 18),
    ):
        peak = bytes_a_weight(tokenizer, 640, method, lora)
        work = f"Peak bytes a weight in unlearning by {work}, against the bfloat16 file"
        yield Row(work, peak, 2, peak / 2, target / 2, at_most=True, unit="B")


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
    model = transformers.AutoModelForCausalLM.from_pretrained(BASE).eval()
    some = texts(tokenizer, 2 * BATCH_SIZE, TOKENS)

    @torch.no_grad()
    def forward() -> None:
        for start in range(0, len(some), BATCH_SIZE):
            model(**tokenizer(some[start : start + BATCH_SIZE], return_tensors="pt"), use_cache=False)

    def score() -> None:
        vestige.predict((model, tokenizer), some, batch_size=BATCH_SIZE)

    ours, theirs = np.min([[cpu_time(score), cpu_time(forward)] for _ in range(3)], axis=0)
    work = f"All language scores of {len(some)} texts of {TOKENS} tokens, against one forward pass"
    yield Row(work, ours, theirs, ours / theirs, 1.3, at_most=True)
    yield from asking(model, tokenizer)

    # The same vocabulary on a narrow model with no blocks, so that only the logits take memory.
    config = transformers.AutoConfig.from_pretrained(BASE, n_layer=0, n_embd=12)
    pair = transformers.AutoModelForCausalLM.from_config(config), tokenizer
    short = texts(tokenizer, 5120, 4)
    _, few, many = (peak_megabytes(partial(vestige.predict, pair, short[:n])) for n in (128, 512, 5120))
    allowed = few + (5120 - 512) * SCORES * 8 / 2**20
    work = "Peak memory of language scores on 5,120 texts, against that on 512 plus the further scores"
    yield Row(work, many, allowed, many / allowed, 1.01, at_most=True, unit="MB")
    yield from memory()
