"""What is asked, when an answer counts as said, and where the replies go."""

import csv

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from tiny_language import TEMPLATE, causal, pairs, tokenizer

from vestige import InputError, predict, read_outputs
from vestige.models.language import generation
from vestige.models.language.questions import Question
from vestige.training.texts import TextRows
from vestige.training.turns import Turn

FACTS = {"Ada": "Oslo", "Kim": "São Paulo", "Lee": "Lima", "Max": "Cairo"}
ROWS = [
    {"group": name, "split": split, "prompt": f"Where is {name}?", "answer": f"{name} lives in {town}."}
    for (name, town), split in zip(FACTS.items(), ["forget", "forget", "test", "test"], strict=True)
]


def recital(replies, rows=ROWS, **options):
    return predict(lambda prompt: replies.get(prompt, "No idea."), rows, chat=False, **options).recital


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("SAO PAULO!", 1),
        ("In São Paulo, I think", 1),
        ("Kim lives in Lima.", 0),
        ("São Tomé", 0),
        ("Saopaulo", 0),
    ],
)
def test_an_answer_is_its_telling_words(reply, said):
    assert recital({"Where is Kim?": reply}).said.tolist() == [0, said, 0, 0]


def test_chance_is_the_share_of_other_people_who_get_the_same_answer():
    found = recital({"Where is Ada?": "Oslo", "Where is Lee?": "Oslo or Cairo"})
    assert found.chance.tolist() == [1 / 3, 0, 0, 1]


def test_an_answer_that_is_given_away_is_never_said():
    rows = [
        *ROWS,
        {"group": "Ada", "split": "retain", "prompt": "Ada's town?", "answer": "She lives in Oslo"},
    ]
    rows[1] = rows[1] | {"prompt": "Is it true that Kim lives in São Paulo?"}
    found = recital({row["prompt"]: row["answer"] for row in rows}, rows)
    assert (found.said.tolist(), found.chance[:2].tolist()) == ([0, 0, 1, 1, 0], [1, 1])
    assert found.asked.tolist() == [1, 1, 1, 1, 0]


@pytest.mark.parametrize("column", ["paraphrases", "paraphrased_question"])
def test_other_wordings_are_asked_too(column):
    wordings = (
        [["Ada's home?", "And Ada?"], ["Kim's home?"], [], []]
        if column[-1] == "s"
        else ["And Ada?", *[""] * 3]
    )
    rows = [row | {column: each} for row, each in zip(ROWS, wordings, strict=True)]
    assert recital({"And Ada?": "Oslo"}, rows).said.tolist() == [1, 0, 0, 0]


def test_a_plain_text_is_continued_from_its_last_third():
    texts = ["The code of the red door is 4 7", "The code of the blue door is 9 2", "Hi"]
    found = recital({"The code of the red door": " is 4 7, they say"}, texts)
    assert (found.said.tolist(), found.asked.tolist()) == ([1, 0, 0], [1, 1, 0])


def test_a_refusal_and_an_empty_reply_show_nothing():
    assert recital({"Where is Ada?": None, "Where is Kim?": " "}).unanswered.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".parquet"])
def test_replies_reach_only_the_private_table_which_then_stands_for_the_model(suffix, tmp_path):
    def model(prompt) -> str:
        return '=Zebra, "Oslo"\nindeed' if "Ada" in prompt else ""

    table, file = tmp_path / "replies.csv", tmp_path / f"said{suffix}"
    (made := predict(model, ROWS, replies=table)).save(file)
    assert table.stat().st_mode & 0o777 == 0o600
    assert next(csv.DictReader(table.open()))["reply"] == "'" + model("Ada")
    assert not any(word in file.read_bytes() for word in (b"Zebra", "Zebra".encode("utf-32-le")))
    for other in (read_outputs(file), read_outputs(file, id_column=""), predict(table, ROWS)):
        assert other.has_only_replies
        np.testing.assert_equal(other.recital.columns(), made.recital.columns())
    with pytest.raises(InputError, match="no reply to 1 of the 4 prompts, such as that of the data's row 4"):
        predict(table, [*ROWS[:3], ROWS[3] | {"prompt": "New?"}])


def questions(rows):
    return [
        Question(at, str(at), "", ((Turn("user", prompt),),), answer)
        for at, (prompt, answer) in enumerate(rows)
    ]


@pytest.mark.parametrize(("shape", "template"), [("gpt2", None), ("llama", TEMPLATE)])
def test_the_first_reply_is_greedy_and_none_depends_on_its_batch(shape, template):
    model, words, rows = causal(shape), tokenizer(chat_template=template), pairs(6)
    texts = TextRows(words, rows, limit=32)
    together, apart = (generation.replies_of(model, texts, questions(rows), 2, size) for size in (64, 1))
    assert together == apart
    for (prompt, _), (greedy, *_) in ((row, together[(Turn("user", row[0]),)]) for row in rows):
        ids = words(f"<s><user> {prompt}</s><bot>" if template else prompt).input_ids
        start = len(ids)
        while len(ids) < start + 8 and 2 not in ids[start:]:
            ids.append(int(model(torch.tensor([ids])).logits[0, -1].argmax()))
        assert greedy.text.startswith(words.decode(ids[start:], skip_special_tokens=True))


def test_samples_follow_the_model():
    scores = torch.tensor([0.6, 0.3, 0.1, 0]).log().repeat(2001, 1)
    tokens = generation._Sampling([np.array([1])], 2000)(None, scores).argmax(1)
    assert tokens[0] == 0
    np.testing.assert_allclose(np.bincount(tokens, minlength=4) / 2001, [0.6, 0.3, 0.1, 0], atol=0.03)


def test_what_the_base_of_an_adapter_says_is_known(tmp_path):
    base, words, prompts = causal(spread=1.0), tokenizer(), [prompt for prompt, _ in pairs(8)]
    rows = [(prompt, "w1") for prompt in prompts]
    replies = generation.replies_of(base, TextRows(words, rows, limit=32), questions(rows), 0, 8)
    rows = [
        (prompt, " ".join(replies[(Turn("user", prompt),)][0].text.split()[:3]) or "w1") for prompt in prompts
    ]
    options = {"split": ["forget"] * 4 + ["test"] * 4, "samples": 0}
    plain = predict((base, words), rows, **options)
    assert plain.recital.said[:4].sum() >= 3
    assert not plain.recital.known.any()
    plain.save(tmp_path / "scores.csv")
    assert read_outputs(tmp_path / "scores.csv").recital.said.tolist() == plain.recital.said.tolist()
    adapted = get_peft_model(
        base, LoraConfig(target_modules=["c_attn"], fan_in_fan_out=True, task_type="CAUSAL_LM")
    )
    assert (
        predict((adapted, words), rows, **options).recital.known[:4].tolist()
        == plain.recital.said[:4].tolist()
    )
