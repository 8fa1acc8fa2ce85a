"""`predict` against the Transformers pipeline, on MiniLM. Times are CPU time on one thread."""

import ctypes
import gc
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

import vestige
from benchmarks.timing import Row

BASE = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_SIZE = 32


def texts(tokenizer, count: int) -> list[str]:
    """Random words, one token each. Lengths are log-normal: 12 words at the median, and 200 at most."""
    rng = np.random.default_rng(0)
    words = np.array(sorted(word for word in tokenizer.vocab if word.isascii() and word.isalpha()))
    lengths = rng.lognormal(np.log(12), 0.7, count).round().clip(2, 200).astype(int)
    return [" ".join(rng.choice(words, length)) for length in lengths]


def cpu_time(work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(BASE, num_labels=10)
    pipeline = transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu")
    mixed = texts(tokenizer, 2000)
    vestige.predict(pipeline, mixed[:8])  # both pay for imports before the clock starts
    pipeline(mixed[:8])
    ours = cpu_time(lambda: vestige.predict(pipeline, mixed, batch_size=BATCH_SIZE))
    theirs = cpu_time(lambda: pipeline(mixed, batch_size=BATCH_SIZE, top_k=None))
    yield Row(
        "`predict`, 2,000 texts of mixed length, against the pipeline", ours, theirs, theirs / ours, 1.5
    )

    # A tiny model, so that its working memory hides nothing, and every text often enough to fill its batch.
    config = transformers.AutoConfig.from_pretrained(BASE, num_hidden_layers=0, hidden_size=12, num_labels=10)
    run = partial(
        vestige.predict, (transformers.AutoModelForSequenceClassification.from_config(config), tokenizer)
    )
    few, many = mixed[:250] * BATCH_SIZE, mixed[:250] * (10 * BATCH_SIZE)
    peaks = [peak_megabytes(partial(run, each, batch_size=BATCH_SIZE)) for each in (few, few, many)]
    growth, outputs = peaks[2] - peaks[1], (len(many) - len(few)) * (config.num_labels + 1) * 8 / 2**20
    work = "Growth of its peak memory from 8,000 to 80,000 texts, against that of the outputs"
    yield Row(work, growth, outputs, growth / outputs, 3, at_most=True, unit="MB")


def peak_megabytes(work) -> float:
    """The process's peak resident memory during the work. Linux only."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    work()
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024
