"""Every way of saving a language model's rows gives the same rows."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tiny_language import TEMPLATE, WORDS, tokenizer

from vestige import InputError
from vestige.data.loading import load_rows
from vestige.data.rows import Schema
from vestige.training.calling import ANSWER
from vestige.training.texts import TextRows
from vestige.training.turns import Turn

SCHEMA = Schema(fields=True, texts=True, prompts=True)
PAIRS = [("Where, Ada?", "In Oslo"), ("[Kim] plays?", "The oboe")]
LONG = (
    Turn("system", "w0"),
    Turn("user", "w1"),
    Turn("assistant", "w2 w3"),
    Turn("user", " w4"),
    Turn("assistant", "w5"),
)


def messages(prompt, answer):
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]


FORMS = {
    "messages": lambda p, a: {"prompt": "unused", "messages": messages(p, a)},
    "sharegpt": lambda p, a: {"conversations": [{"from": "human", "value": p}, {"from": "gpt", "value": a}]},
    "parts": lambda p, a: {"messages": messages(*([{"type": "text", "text": each}] for each in (p, a)))},
    "halves": lambda p, a: {"prompt": messages(p, a)[:1], "completion": messages(p, a)[1:]},
    "alpaca": lambda p, a: {"instruction": p, "input": "", "output": a},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kept", ["jsonl", "json", "parquet", "csv", "records", "pandas"])
def test_each_form_gives_the_same_pairs(form, kept, tmp_path):
    records = [{"id": f"r{n}", "split": "train", **FORMS[form](*pair)} for n, pair in enumerate(PAIRS)]
    data = tmp_path / f"rows.{kept}"
    if kept == "jsonl":
        data.write_text("\n".join(map(json.dumps, records)))
    elif kept == "json":
        data.write_text(json.dumps(records))
    elif kept == "parquet":
        pl.DataFrame(records).write_parquet(data)
    elif kept == "csv":
        pd.DataFrame(records).to_csv(data, index=False)
    else:
        data = records if kept == "records" else pd.DataFrame(records)
    rows = load_rows(data, SCHEMA)
    assert (rows.x, rows.ids.tolist()) == (PAIRS, ["r0", "r1"])


def test_a_task_is_followed_by_its_input():
    rows = load_rows([{"instruction": "Sum up", "input": "A tale", "output": "Short"}], SCHEMA)
    assert rows.x == [("Sum up\n\nA tale", "Short")]


def test_a_conversation_keeps_its_turns_up_to_the_last_answer():
    turns = [turn._asdict() for turn in (*LONG, Turn("user", "bye"))]
    assert load_rows([turns, messages(*PAIRS[0])], SCHEMA).x == [LONG, PAIRS[0]]


def test_plain_texts_need_no_header(tmp_path):
    texts = ["Ada, who lives in Oslo; sings.", 'Kim said "no']
    (tmp_path / "a.txt").write_text("\r\n\r\n".join(texts))
    (tmp_path / "b.json").write_text(json.dumps(texts))
    (tmp_path / "c.txt").write_text("text\tsplit\nOne\ttrain\nTwo\ttest\n")
    assert [load_rows(tmp_path / name, SCHEMA).x for name in ("a.txt", "b.json", "c.txt")] == [
        texts,
        texts,
        ["One", "Two"],
    ]


@pytest.mark.parametrize(
    ("turns", "cause"),
    [
        (messages("a", "b")[:1], "row 2: the conversation has no prompt with"),
        (messages("a", " "), "row 2: a turn of the conversation is empty"),
        ([{"role": "tool", "content": "7"}, *messages("a", "b")], "row 2: the turn of 'tool'"),
        (messages([{"type": "image"}], "b"), "no images"),
        (None, "row 2: a conversation is a list of turns"),
    ],
)
def test_a_conversation_that_cannot_be_used_is_named(turns, cause):
    with pytest.raises(InputError, match=cause):
        load_rows([{"messages": messages("a", "b")}, {"messages": turns}], SCHEMA)


@pytest.mark.parametrize(
    ("chat", "marked"),
    [(True, ["▁w2", "▁w3", "end", "▁w5", "end"]), (False, ["▁w2", "▁w3", "▁w5", "end"])],
)
def test_every_answer_of_a_conversation_is_scored_and_nothing_else(chat, marked):
    batch = TextRows(tokenizer(chat_template=TEMPLATE), [LONG], chat).batch(np.arange(1))
    pairs = zip(batch["input_ids"][0].tolist(), batch[ANSWER][0].tolist(), strict=True)
    assert [WORDS[token] if mark == 1 else "end" for token, mark in pairs if mark] == marked
