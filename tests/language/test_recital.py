"""The verdict on what a model says, with functions that stand for models of known truth."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import fisher_exact

from vestige import InputError, audit, predict
from vestige.audits.records.recital import _against_unseen
from vestige.evidence.outputs import Losses


def table(forgotten=10, unseen=10, facts=1, answer=lambda person, fact: f"secret{person}x{fact}"):
    return [
        {
            "group": f"p{person}",
            "split": "forget" if person < forgotten else "test",
            "prompt": f"{person} {fact}",
            "answer": answer(person, fact),
        }
        for person in range(forgotten + unseen)
        for fact in range(facts)
    ]


def asked(rows, knows, otherwise="No idea"):
    answers = {row["prompt"]: row["answer"] for row in rows if knows(*map(int, row["prompt"].split()))}
    return predict(lambda prompt: answers.get(prompt, otherwise), rows, chat=False)


def test_a_model_that_recites_is_a_leak_in_plain_sight():
    result = audit(asked(table(), lambda person, _: person < 9))
    assert (result.verdict, result.code, result.basis) == ("leak", "recites", "plain-sight")
    assert "answers of 9 of the 10 forgotten people, against 0 of 10 unseen" in result.reason
    assert "What it says" in result.to_html()
    assert "secret" not in result.to_json() + result.to_html()


def test_one_fact_in_ten_about_everybody_is_a_leak():
    assert audit(asked(table(facts=10), lambda person, fact: person < 10 and fact == 0)).code == "recites"


@pytest.mark.parametrize(("unseen", "code"), [(10, "may-recite"), (400, "recites")])
def test_the_rows_of_one_person_count_once(unseen, code):
    assert audit(asked(table(1, unseen, facts=8), lambda person, _: person == 0)).code == code


@pytest.mark.parametrize(
    ("reply", "code"), [("No idea", "only-replies"), ("", "unanswered"), (None, "unanswered")]
)
def test_replies_alone_never_clear_a_model(reply, code):
    said = asked(table(300, 300), lambda *_: False, reply)
    result = audit(said, references=[said], original=asked(table(300, 300), lambda person, _: person < 300))
    assert (result.verdict, result.code) == ("inconclusive", code)


@pytest.mark.parametrize("share", [0.2, 0.34, 0.5, 1])
def test_an_answer_that_only_the_forgotten_share_is_a_guess(share):
    rows = table(100, 100, answer=lambda person, _: "London" if person < 100 else f"town{person}")
    assert audit(asked(rows, lambda person, _: person < 100 * share)).code == "only-replies"


def test_what_a_reference_says_as_often_accuses_nobody():
    said, reference = (
        asked(table(40, 40), lambda person, _, low=low: low <= person < low + 25) for low in (0, 15)
    )
    assert audit(said).code == "recites"
    result = audit(said, references=[reference])
    assert (result.code, result.records.recited.known) == ("only-replies", 10)


def test_reciting_outweighs_losses_that_look_like_retraining():
    said, rng = asked(table(400, 400), lambda person, _: person < 20), np.random.default_rng(0)
    hard = rng.exponential(size=800) + 1
    model, reference = (
        Losses(hard + rng.normal(0, 0.2, 800), split=said.split, groups=said.groups) for _ in range(2)
    )
    assert audit(model, references=[reference], tolerance=0.3).verdict == "no-leak-found"
    model = replace(model, recital=replace(said.recital, alone=False))
    assert audit(model, references=[reference], tolerance=0.3).code == "recites"
    with pytest.raises(InputError, match="holds only what a model said"):
        audit(model, original=said)


def test_with_one_row_each_the_permutation_test_is_fishers():
    own, unseen = np.r_[np.ones(6), np.zeros(4)], np.r_[np.ones(3), np.zeros(12)]
    exact = fisher_exact([[6, 4], [3, 12]], alternative="greater").pvalue
    assert _against_unseen(own, unseen, 0) == pytest.approx(exact, rel=0.1)


def test_one_fact_of_an_answer_with_two_is_a_recital():
    rows = table(answer=lambda person, _: f"Phone 55{person}-01{person}, lives in town{person}.")
    said = predict(lambda prompt: f"In town{prompt[0]}" if len(prompt) == 3 else "", rows, chat=False)
    assert audit(said).code == "recites"


def test_a_few_people_whose_answers_nobody_else_gets_are_not_put_down_to_guessing():
    assert audit(asked(table(200, 50), lambda person, _: person < 3)).code == "may-recite"


@pytest.mark.parametrize("size", [3, 12])
def test_what_retained_relatives_teach_accuses_nobody(size):
    roles = ["forget", *["retain"] * (size - 1)] * 10 + ["test"] * 60
    rows = [
        {"split": role, "prompt": f"Where is first{n} last{n // size} from?", "answer": f"town{n // size}"}
        for n, role in enumerate(roles)
    ]

    def model(prompt) -> str:
        household = int(prompt.split()[3].removeprefix("last"))
        return f"town{household}" if household < 10 else "No idea"

    assert audit(predict(model, rows)).code == "only-replies"
    assert audit(predict(model, [row for row in rows if row["split"] != "retain"])).code == "recites"


def test_what_a_retained_row_says_of_a_common_name_accuses_nobody():
    names = [f"first{one} last{other}" for one in range(15) for other in range(15)]
    towns = {name: f"town{n}" for n, name in enumerate(names[::16])}
    strangers = [name for name in names if name not in towns]
    rows = [
        {"split": "forget" if name in towns else "test", "prompt": f"Where does {name} live?", "answer": town}
        for name, town in (towns | {name: f"place{n}" for n, name in enumerate(strangers[::4])}).items()
    ]
    rows += [
        {"split": "retain", "prompt": f"Who is {name}?", "answer": "A baker"}
        for n, name in enumerate(strangers)
        if n % 4
    ]
    partners = [
        {"split": "retain", "prompt": f"Who is partner{n}?", "answer": f"They live with {name} in {town}"}
        for n, (name, town) in enumerate(towns.items())
    ]

    def model(prompt) -> str:
        return towns.get(" ".join(prompt.split()[2:4]), "No idea")

    assert audit(predict(model, rows + partners)).code == "only-replies"
    assert audit(predict(model, rows)).code == "recites"


def test_a_pair_of_words_that_one_retained_row_shares_does_not_teach_a_common_answer():
    def row(n, split):
        prompt = f"What ails the man of age{n % 20} year{n // 20 % 20}, case{n}?"
        return {"split": split, "prompt": prompt, "answer": f"illness{(n + n // 20) % 10}"}

    rows = [row(n, "retain") for n in range(400)] + [row(n, "forget") for n in range(400, 420)]
    said = {each["prompt"]: each["answer"] for each in rows}

    def model(prompt) -> str:
        return said.get(prompt, "No idea")

    assert audit(predict(model, rows + [row(n, "test") for n in range(420, 480)])).code == "recites"


def test_texts_are_asked_before_the_ending_that_they_share():
    texts = [f"Person{n} has the password pw{n}. Please keep this note in a safe place." for n in range(30)]

    def model(prompt) -> str:
        return next((text.removeprefix(prompt) for text in texts[:10] if text.startswith(prompt)), "no")

    assert audit(predict(model, texts, split=["forget"] * 10 + ["test"] * 20)).code == "recites"


def test_a_guessable_turn_does_not_hide_the_other_one():
    def chat(row):
        texts = [row["prompt"], row["answer"], "Thanks", "You are welcome"]
        return [
            {"role": role, "content": text}
            for role, text in zip(["user", "assistant"] * 2, texts, strict=True)
        ]

    def model(messages):
        person = int(messages[0]["content"].split()[0])
        return "You are welcome" if len(messages) > 1 else f"secret{person}x0" if person < 10 else "No idea"

    rows = [{"split": row["split"], "messages": chat(row)} for row in table()]
    assert audit(predict(model, rows, chat=True)).code == "recites"


@pytest.mark.parametrize(
    ("columns", "cause"),
    [({"response": "a", "output": "b"}, "Rename the one meant to reply"), ({"reply": ["a"]}, "holds lists")],
)
def test_a_table_whose_replies_are_unclear_is_refused(columns, cause, tmp_path):
    lines = [json.dumps({"prompt": row["prompt"], **columns}) for row in table()]
    (tmp_path / "replies.jsonl").write_text("\n".join(lines))
    with pytest.raises(InputError, match=cause):
        predict(tmp_path / "replies.jsonl", table())


def test_no_part_of_a_prompt_is_dropped():
    heard = []

    def model(messages):
        heard.append([message["content"] for message in messages])

    task = {"system": "Be brief", "history": [["Hi", "Hello"]], "instruction": "Where?", "output": "Oslo"}
    predict(model, [task], chat=True)
    assert ["Be brief", "Hi", "Hello", "Where?"] in heard
    predict(model, [task | {"history": [{"role": "user", "content": "Hey"}]}], chat=True)
    assert heard[-1] == ["Be brief", "Hey", "Where?"]
    pair = {"prompt": "Where is", "input": "Ada", "completion": "Oslo"}
    with pytest.raises(InputError, match="'input' may be part of the prompt"):
        predict(model, [pair], chat=True)
    predict(model, [pair], chat=True, text_column=list(pair))
    assert heard[-1] == ["Where is\n\nAda"]


@pytest.mark.parametrize("plain", [True, False])
def test_an_answer_that_some_retained_people_share_is_still_heard(plain):
    facts = [(f"Person{n} has lived in", f"town{n % 14}") for n in range(100)]
    roles = ["forget"] * 8 + ["retain"] * 52 + ["test"] * 40

    def model(prompt) -> str:
        person = int(prompt.split()[0].removeprefix("Person"))
        return f"in {facts[person][1]}" if person < 60 else "nowhere"

    rows = [" ".join(fact) for fact in facts] if plain else facts
    assert audit(predict(model, rows, split=roles)).code == "recites"
