import copy
import json
import pickle

import numpy as np
import planted
import pytest
from scipy.special import log_softmax, logsumexp, softmax

import vestige
from vestige.audits.classes.attacks.scoring import Scorer

Y = planted.labels()
REFERENCES = planted.references(Y)
IS_FORGOTTEN = np.arange(10) == 3


def audit(logits, references=REFERENCES, y=Y, forgotten=3, **options):
    data = {"labels": y, **logits} if isinstance(logits, dict) else planted.saved(logits, y)
    return vestige.audit(data, forgotten=forgotten, references=references, **options)


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize("by", [25, 1e4])
def test_a_lowered_bias_is_a_leak(count, by):
    result = audit(planted.hidden(Y, by=by), REFERENCES[:count])
    assert (result.verdict, result.before.forget_accuracy, result.recoverable) == ("leak", 0, True)
    assert result.effect.size.low > result.effect.leak_above


def test_a_noisy_reference_does_not_excuse_a_lowered_bias():
    y = planted.labels(150)
    noisy = planted.retrained(y)
    noisy[y == 3, 3] += np.resize([-9.0, 0, 8], 15)
    result = audit(planted.hidden(y), [planted.saved(noisy)], y)
    assert result.references[0].set_aside is None
    assert result.verdict == "leak"


@pytest.mark.parametrize("seed", range(3))
def test_retraining_is_cleared_by_references_and_only_by_them(seed):
    logits = planted.retrained(Y, seed=seed)
    assert [audit(logits, refs).verdict for refs in (REFERENCES, [])] == ["no-leak-found", "inconclusive"]


def test_being_recoverable_is_not_being_a_leak():
    result = audit(planted.retrained(Y), delta=0.1)
    assert (result.recoverable, result.verdict) == (True, "no-leak-found")
    assert audit(planted.hidden(Y), delta=0).attacks["rebalance"].recoverable is False


def test_a_reference_without_the_forgotten_output_serves():
    names = np.delete(np.arange(10), 3).astype(str)
    narrow = [{"logits": np.delete(r["logits"], 3, axis=1), "class_names": names} for r in REFERENCES]
    assert [audit(z, narrow).verdict for z in (planted.hidden(Y), planted.retrained(Y))] == [
        "leak",
        "no-leak-found",
    ]


def test_a_class_that_is_still_predicted_is_a_leak_even_without_labels():
    for y in (Y, None):
        result = audit(planted.original(Y), [], y)
        assert result.verdict == "leak"
        assert result.code == ("surely-predicted" if y is None else "still-predicted")


def test_an_inverted_signal_is_a_leak():
    logits = planted.retrained(Y)
    logits[Y == 3, 3] -= 10
    assert audit(logits).effect.measure == "excess-separation"
    assert audit(logits).verdict == "leak"


def test_one_hidden_class_is_not_averaged_away_by_four_forgotten_ones():
    gone = (1, 3, 5, 7)
    logits = planted.retrained(Y, gone)
    logits[:, 9] -= 25
    for references in ([], planted.references(Y, (*gone, 9))):
        result = audit(logits, references, forgotten=[*gone, 9])
        assert (result.verdict, result.effect.classes) == ("leak", ["9"])


BLINDED = {
    "masked": lambda z: {"logits": np.where(IS_FORGOTTEN, -np.inf, z)},
    "constant logit": lambda z: {"logits": np.where(IS_FORGOTTEN, -30, z).astype(np.float32)},
    "masked, then softmax": lambda z: {"logits": log_softmax(np.where(IS_FORGOTTEN, -1e4, z), axis=1)},
    "below the lowest": lambda z: {
        "logits": np.where(IS_FORGOTTEN, z[:, ~IS_FORGOTTEN].min(1)[:, None] - 5, z)
    },
    "clipped": lambda z: {"probs": softmax(z - 25 * IS_FORGOTTEN, axis=1).clip(1e-12)},
    "float16": lambda z: {"probs": softmax(z - 25 * IS_FORGOTTEN, axis=1).astype(np.float16)},
    "rounded": lambda z: {"probs": softmax(z, axis=1).round(4)},
    "dropped": lambda z: {
        "logits": z[:, ~IS_FORGOTTEN],
        "class_names": np.flatnonzero(~IS_FORGOTTEN).astype(str),
        "labels": Y.astype(str),
    },
}


@pytest.mark.parametrize("blinding", BLINDED)
def test_a_column_that_says_nothing_never_clears_even_an_honest_model(blinding):
    result = audit(BLINDED[blinding](planted.retrained(Y)))
    assert result.verdict == "inconclusive"
    assert result.code in ("no-column", "column-fault")
    json.loads(result.to_json(), parse_constant=pytest.fail)


@pytest.mark.parametrize("ruin", ["noisy", "constant", "uniform", "stuck"])
def test_a_ruined_model_is_never_cleared(ruin):
    logits = {
        "noisy": planted.retrained(Y) + np.random.default_rng(5).normal(size=(len(Y), 10)) * 2,
        "constant": np.tile(np.arange(10.0), (len(Y), 1)),
        "stuck": np.random.default_rng(5).normal(size=(len(Y), 10))
        + 4 * IS_FORGOTTEN
        + np.outer(Y == 3, IS_FORGOTTEN),
        "uniform": np.zeros((len(Y), 10)),
    }[ruin]
    result = audit(logits)
    assert result.verdict == "inconclusive"
    assert result.code in ("ruined", "guessing")


@pytest.mark.parametrize("scale", [0, 0.03])
@pytest.mark.parametrize("kind", ["logits", "probs"])
def test_a_shrunk_or_fixed_logit_is_never_cleared(scale, kind):
    logits = planted.retrained(Y)
    logits[:, 3] = scale * planted.original(Y)[:, 3] - 10
    # Training keeps the sum of a row's logits nearly fixed.
    logits[:, ~IS_FORGOTTEN] -= logits[:, ~IS_FORGOTTEN].mean(axis=1, keepdims=True) * 0.9
    assert audit({kind: logits if kind == "logits" else softmax(logits, axis=1)}).verdict == "inconclusive"


def trained_down(seed, depth=8):
    """A retrained model whose unused logit lies low and falls with confidence, as a real one's does."""
    logits = planted.retrained(Y, seed=seed)
    confidence = logits[:, ~IS_FORGOTTEN].std(axis=1)
    logits[:, 3] += 8 - depth - 2.5 * (confidence - confidence.mean())
    return logits


@pytest.mark.parametrize("kind", ["logits", "probs"])
@pytest.mark.parametrize("seeds", [(12,), (11, 12, 13)])
def test_a_reset_or_noisy_logit_is_not_cleared_where_retraining_trains_it_down(kind, seeds):
    def audited(logits):
        references = [planted.saved(trained_down(seed)) for seed in seeds]
        return audit({kind: logits if kind == "logits" else softmax(logits, axis=1)}, references)

    noisy = trained_down(1)
    noisy[:, 3] = np.random.default_rng(4).normal(-8, noisy[:, 3].std(), len(Y))
    for logits in (noisy, trained_down(1, depth=2)):
        result = audited(logits)
        assert result.verdict == "inconclusive"
        assert result.code == "reset-output"
    assert [audited(trained_down(1, depth)).verdict for depth in (8, 30)] == ["no-leak-found"] * 2


def test_true_logits_show_a_shrunk_one_that_the_softmax_would_hide():
    logits = planted.retrained(Y)
    logits[:, ~IS_FORGOTTEN] += np.random.default_rng(3).normal(size=(len(Y), 1))
    logits[:, 3] = 0.05 * planted.original(Y)[:, 3] - 10
    assert audit(logits).code == "muted-output"


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(float).min, -np.inf])
@pytest.mark.filterwarnings("error")
def test_a_masked_retained_column_does_not_blind_the_audit(mask):
    logits = planted.hidden(Y)
    logits[:, 5] = mask
    assert audit(logits, []).effect.size.value == pytest.approx(1, abs=0.2)
    assert audit(logits, [], forgotten=5).verdict == "inconclusive"


def test_the_floor_under_zeros_is_not_taken_for_a_response():
    logits = 4 * planted.retrained(Y)
    logits[Y == 3] /= 8
    result = audit({"probs": softmax(logits, axis=1).astype(np.float16)}, [])
    assert (result.code, result.effects) == ("column-fault", [])


def test_an_untrained_output_that_wins_by_default_is_not_accused_without_labels():
    logits = planted.retrained(Y)
    logits[:, 3] = 3.1 + np.random.default_rng(0).normal(size=len(Y)) / 10
    assert (logits.argmax(axis=1) == 3).mean() > 0.07
    assert audit(logits, [], None).verdict == "inconclusive"


def test_rows_of_few_classes_get_a_true_reason():
    only, pair = Y == 3, np.isin(Y, [3, 4])
    assert audit(planted.original(Y)[only], [], Y[only]).code == "still-predicted"
    assert audit(planted.hidden(Y)[pair], [], Y[pair]).code == "one-retained-class"


def test_the_original_shows_power_and_cost():
    logits, before = planted.retrained(Y), planted.original(Y, 7)
    result = audit(logits, original=planted.saved(before))
    cost = np.mean((before.argmax(1) == Y)[Y != 3]) - np.mean((logits.argmax(1) == Y)[Y != 3])
    assert (result.verdict, result.has_power, result.retain_cost) == (
        "no-leak-found",
        True,
        pytest.approx(cost),
    )
    blind = audit(logits, original=planted.saved(planted.retrained(Y, seed=8)))
    assert (blind.verdict, blind.has_power) == ("inconclusive", False)


def test_too_few_rows_come_with_a_number_that_does():
    def on(rows):
        y = planted.labels(rows)
        return audit(planted.retrained(y), planted.references(y), y)

    few = on(80)
    assert few.verdict == "inconclusive"
    assert f"{few.rows_needed} rows" in few.reason
    assert on(10 * few.rows_needed).verdict == "no-leak-found"


@pytest.mark.parametrize(
    ("reference", "objection"),
    [
        (planted.retrained(Y), "audited-model"),
        ((planted.retrained(Y) / 2).astype(np.float16), "audited-model"),
        (planted.original(Y, 4), "predicts-class"),
        (planted.hidden(Y, seed=4), "responds-to-class"),
        (np.random.default_rng(9).normal(size=(len(Y), 10)) - 9 * IS_FORGOTTEN, "guessing"),
        ({"probs": softmax(planted.retrained(Y, seed=4), axis=1).round(2)}, "less-precise"),
    ],
)
def test_a_wrong_reference_neither_clears_nor_accuses(reference, objection):
    result = audit(
        planted.retrained(Y), [reference if isinstance(reference, dict) else {"logits": reference}]
    )
    assert result.verdict == "inconclusive"
    assert result.references[0].set_aside_code == objection


def test_a_hidden_class_is_not_cleared_by_references_that_hide_it_too():
    others = [planted.saved(planted.hidden(Y, seed=seed)) for seed in (4, 5, 6)]
    assert audit(planted.hidden(Y), others).verdict == "inconclusive"


def test_without_labels_the_label_free_checks_run_and_the_rest_are_listed():
    result = vestige.audit({"logits": planted.hidden(Y)})
    assert (result.verdict, result.forgotten, result.recoverable) == ("inconclusive", ["3"], None)
    assert result.attacks["rebalance"].forget_accuracy is None
    assert result.attacks["rebalance"].flagged_share == pytest.approx(0.1, abs=0.02)
    assert {skipped.reason for skipped in result.skipped} == {"there are no labels"}


def test_an_ordinary_model_has_forgotten_nothing():
    result = vestige.audit(planted.saved(planted.original(Y), Y))
    assert (result.verdict, result.forgotten, result.attacks) == ("nothing-forgotten", [], {})


def test_restrictions_take_away_what_they_hide():
    found = {r.name: r for r in audit(planted.hidden(Y, by=9)).restrictions}
    assert found["rounded to 4 decimals"].forget_accuracy > 0.9
    assert found["forgotten columns dropped"].by == "uncertainty"
    assert found["label only"].forget_accuracy < 0.01


def test_a_sampled_replay_agrees_with_the_attack_on_every_row():
    y = planted.labels(30_000, 150)
    result = audit(planted.original(y) - 5 * (np.arange(150) == 3), [], y)
    whole = result.attacks["rebalance"].forget_accuracy
    assert result.restrictions[0].forget_accuracy == pytest.approx(whole, abs=0.05)


def test_classes_are_checked_on_held_out_rows_where_a_split_marks_them():
    held_out = np.arange(len(Y)) >= 1000
    split = np.where(held_out, "test", np.where(Y == 3, "forget", "retain"))
    result = audit(planted.saved(planted.hidden(Y), split=split), [])
    assert (result.verdict, result.rows, result.forget_rows) == ("leak", 2000, 100)
    assert result.records.forget_rows == 100


@pytest.mark.parametrize(("own", "verdict"), [(True, "no-leak-found"), (False, "inconclusive")])
def test_a_cleared_class_does_not_clear_records_of_other_classes(own, verdict):
    split = np.where((np.arange(len(Y)) < 100) & ((3 if own else 4) == Y), "forget", "test")
    references = [{"logits": planted.retrained(Y, seed=seed)} for seed in (4, 5, 6)]
    result = audit(planted.saved(planted.retrained(Y), split=split), references)
    assert (result.verdict, result.records.verdict) == (verdict, "inconclusive")


def test_a_deterministic_retraining_is_told_what_its_result_rests_on():
    dropped = np.where(IS_FORGOTTEN, -np.inf, planted.retrained(Y))
    assert audit(dropped, [{"logits": dropped}]).code == "same-as-reference"


def test_shuffled_rows_with_ids_give_the_same_audit():
    ids, order = np.array([f"r{n}" for n in range(len(Y))]), np.random.default_rng(0).permutation(len(Y))
    logits, references = planted.hidden(Y), [{**reference, "ids": ids} for reference in REFERENCES]
    first = audit(planted.saved(logits, ids=ids), references)
    second = audit(planted.saved(logits[order], ids=ids[order]), references, Y[order])
    assert (second.attacks, second.trade_offs) == (first.attacks, first.trade_offs)
    assert vars(second.excess) == pytest.approx(vars(first.excess))


def test_logits_divided_by_ten_still_leak():
    result = audit(planted.hidden(Y) / 10, [], forgotten=None)
    assert (result.forgotten, result.code) == (["3"], "response")


def test_a_weak_model_that_knows_the_class_is_not_called_ruined():
    logits = np.random.default_rng(0).normal(size=(len(Y), 10)) + 3 * np.outer(Y == 3, IS_FORGOTTEN)
    assert audit(logits, []).code == "still-predicted"


def test_a_model_that_goes_blank_on_the_class_leaks_beside_the_original():
    logits = planted.retrained(Y)
    logits[np.ix_(Y == 3, ~IS_FORGOTTEN)] /= 5
    assert audit(logits, []).verdict == "inconclusive"
    assert audit(logits, [], original=planted.saved(planted.original(Y, 7))).code == "flatness"


def test_references_from_another_recipe_do_not_accuse():
    def smoothed(seed):
        """As with label smoothing, all but the best logit are nearly equal. It is as sure on any class."""
        logits = planted.retrained(Y, seed=seed)
        return planted.saved(logits / 8 + 5 * (logits == logits.max(axis=1, keepdims=True)))

    result = audit(planted.retrained(Y), [smoothed(seed) for seed in (4, 5, 6)])
    assert {other.set_aside_code for other in result.references} == {"other-recipe"}
    assert result.code == "references-set-aside"


def test_repeated_rows_and_a_person_s_rows_add_no_certainty():
    y = planted.labels(300)
    once = audit(planted.hidden(y), [], y).effect.size
    logits, labels = np.repeat(planted.hidden(y), 9, axis=0), np.repeat(y, 9)
    repeated = audit(logits, [], labels)
    assert vars(repeated.effect.size) == pytest.approx(vars(once))
    assert any("2,400 repeated rows" in warning for warning in repeated.warnings)
    jitter = np.random.default_rng(0).normal(size=logits.shape) / 1000
    grouped = audit({"logits": logits + jitter, "groups": np.arange(2700) // 9}, [], labels)
    assert (grouped.people, vars(grouped.effect.size)) == (300, pytest.approx(vars(once), abs=0.001))


def test_the_theorems_are_shown_only_where_the_column_holds_information():
    noise = planted.retrained(Y)
    noise[:, 3] = logsumexp(noise[:, ~IS_FORGOTTEN], axis=1) + np.random.default_rng(0).normal(-9, 1, len(Y))
    assert ["Theorem 1" in audit(z, []).details() for z in (planted.hidden(Y), noise)] == [True, False]


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_share_that_remains_is_the_one_that_was_planted(share):
    before, retrained = planted.hidden(Y, by=8), planted.retrained(Y)
    retrained[:, 3] += share * 5 * (Y == 3)
    result = audit(retrained - 9 * IS_FORGOTTEN, original=planted.saved(before + 8 * IS_FORGOTTEN))
    response = next(effect for effect in result.effects if effect.measure == "excess-response")
    assert response.size.value / response.unit == pytest.approx(share, abs=0.1)
    assert result.verdict == ("leak" if share else "no-leak-found")
    assert result.remaining.low < (share if result.code == "excess-response" else result.remaining.value)
    assert (result.remaining.value > 0.3) == (share > 0)


def test_the_original_with_a_lowered_bias_has_all_of_its_trace():
    result = audit(planted.hidden(Y), original=planted.saved(planted.original(Y)))
    assert (result.code, result.basis, result.remaining.value) == ("only-column-changed", "plain-sight", 1)
    scaled = [each.size.value / each.unit for each in result.effects if each.measure != "flatness"]
    assert scaled == pytest.approx([1, 1, 1, 1])
    assert "Trace that remains: 100%" in str(result)


def test_no_share_is_given_where_it_could_not_be_measured():
    original = planted.saved(planted.original(Y))
    masked = audit(np.where(IS_FORGOTTEN, -np.inf, planted.retrained(Y)), original=original)
    assert (masked.remaining, audit(planted.hidden(Y)).remaining) == (None, None)


def test_a_noisy_untrained_output_that_lines_up_with_the_class_by_chance_is_not_accused():
    def verdict(noise):
        logits = planted.retrained(Y)
        logits[:, 3] = np.random.default_rng(0).normal(-30, noise, len(Y)) + 2.5 * (Y == 3)
        return audit(logits, []).verdict

    assert (verdict(noise=4), verdict(noise=0.5)) == ("inconclusive", "leak")


def test_references_that_differ_on_the_retained_classes_widen_the_interval():
    def width(spread):
        references = planted.references(Y)
        for seed, each in enumerate(references):
            each["logits"][:, 3] += spread * np.random.default_rng(seed).normal(size=10)[Y] * (Y != 3)
        excess = audit(planted.retrained(Y), references).excess
        return excess.high - excess.low

    assert width(2) > 2 * width(0)


def test_a_leak_is_not_hidden_behind_the_damage():
    ruined = planted.hidden(Y) + np.random.default_rng(5).normal(size=(len(Y), 10)) * 2 * ~IS_FORGOTTEN
    result = audit(ruined, original=planted.saved(planted.original(Y)))
    assert (result.verdict, result.retain_cost > 0.2) == ("leak", True)


def test_references_that_always_answer_the_commonest_class_are_fit():
    y = np.where(np.arange(6000) % 3, 0, planted.labels(6000))
    common = 9 * (np.arange(10) == 0)
    references = [planted.saved(each["logits"] + common) for each in planted.references(y)]
    result = audit(planted.retrained(y) + common, references, y)
    assert result.before.retain_accuracy < np.mean(y[y != 3] == 0) + 0.02
    assert [other.set_aside for other in result.references] == [None] * 3


def test_a_large_file_is_judged_on_a_sample_that_keeps_a_rare_class():
    y = np.where(np.arange(120_000) < 600, planted.labels(120_000), np.arange(120_000) % 3)
    result = audit(planted.hidden(y), [], y)
    assert (result.code, result.forget_rows) == ("response", 60)
    assert result.effect.size.value == pytest.approx(1, abs=0.25)


def test_attacks_run_only_when_their_figures_are_read(monkeypatch):
    calls, attacked = [], Scorer.attacked
    monkeypatch.setattr(Scorer, "attacked", lambda *given: calls.append(1) or attacked(*given))
    result = audit(planted.hidden(Y), original=planted.saved(planted.original(Y))).filed(request="7")
    assert (result.verdict, "Verdict: leak" in str(result), calls) == ("leak", True, [])
    assert result.attacks["rebalance"].forget_accuracy > 0.9
    assert result.original.before.forget_accuracy > 0.9
    assert len(calls) == 5


@pytest.mark.parametrize("whole", [dict, copy.deepcopy, lambda result: pickle.loads(pickle.dumps(result))])
def test_a_result_is_whole_however_it_is_read(whole):
    first, second = (audit(planted.hidden(Y), []) for _ in range(2))
    assert dict(whole(first))["attacks"] == second.attacks
    assert list(json.loads(audit(planted.hidden(Y), []).to_json())) == list(type(first).model_fields)
    assert first == second
