import re
import subprocess
import sys
from collections import Counter
from statistics import fmean

import matplotlib
import numpy as np
import pytest
from report_cases import CASES, MATHS, SCRIPT, Read, class_study, model, page_of, result_of
from scipy.special import softmax

from vestige.api.audit import audit
from vestige.report.text import at_least, number, percent
from vestige.results.base import InputFile


def read(case):
    return Read(page_of(case))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("leak", "Leak The model has not forgotten class “0”"),
        ("honest", "No leak found No leak of class “0” was found"),
        ("odd names", "Leak The model"),
        ("no labels", "Inconclusive This test cannot tell whether the model forgot class “0”"),
        ("masked", "Inconclusive This test cannot tell"),
        ("nothing forgotten", "this is not a pass"),
        ("records", "Leak The model still holds traces of the 100 records"),
        ("records alone", "Without a retrained model"),
        ("swap", "Leak The model still holds traces of the removed records"),
        ("class study", "At least 2 of 4 methods left traces of the forgotten classes"),
        ("record study", "1 of 1 method left traces of the forgotten records"),
        ("failed study", "No run of this study finished"),
    ],
)
def test_the_first_screen_gives_the_verdict_without_jargon(case, words):
    first = read(case).first_screen
    assert words in first
    assert re.search("Evidence .+ Not tested .+ What to do next", first)
    assert not re.search(
        r"AUROC|logit\b|Eq\.|Φ|nats|\bNone\b(?! was)|\bnan\b", first.partition("What to do")[0]
    )


def test_a_masked_models_first_screen_reads_neither_as_a_pass_nor_as_a_recovery():
    first = read("masked").first_screen
    assert "which proves nothing. Trace that remains: not measured" in first
    assert first.count("zero in every row") == 1
    assert not re.search(r"to pass|reaction|recovered by an attack", first)


def test_the_first_picture_shows_claimed_recovered_and_retrained():
    result = audit(model(0, knows=True), references=[model(1), model(2)])
    sizes = [
        result.before.forget_accuracy,
        result.attacks[result.attack].at_equal_cost,
        fmean(other.attacks[result.attack].at_equal_cost for other in result.references),
    ]
    assert sizes[0] == 0 < sizes[2] < 0.9 < sizes[1]
    assert [bar.get_width() for bar in result.figures()["recovery"].axes[0].containers[1]] == [sizes[1]]
    claimed, recovered, retrained = (f"{size:.1%}" for size in sizes)
    assert (
        f"As the model answers {claimed} Recovered by an attack {recovered} "
        f"Recovered from a retrained model {retrained}"
    ) in Read(result.to_html()).first_screen


def test_a_cleared_models_first_screen_shows_what_decided_and_no_recovery():
    first = read("honest").first_screen
    assert f"Trace that remains: {number(result_of('honest').remaining.value, '.0%')}" in first
    assert not re.search("up to|missed", first)
    assert "recovered" not in first.lower()


def test_a_reference_that_was_set_aside_is_no_yardstick():
    [reference] = result_of("set aside").references
    found = read("set aside")
    assert "Recovered from a retrained model not measured" in found.text
    assert f"was not used as a reference: {reference.set_aside}" in found.first_screen
    assert len(result_of("set aside").figures()["trade-off-1"].axes[0].lines) == 1


def test_a_class_that_is_still_predicted_needs_no_attack():
    result = audit(model(0, knows=True, shift=0), forgotten="0")
    gauge = result.document().summary.gauge
    assert (gauge.label, gauge.size.value) == ("Recognised with no attack", result.before.forget_accuracy)


def test_without_the_original_the_gauge_holds_the_deciding_effect_and_only_a_passs_limit():
    references = [model(seed, rows=6000) for seed in (1, 2)]
    leak, cleared = (
        audit(model(3, knows=knows, rows=6000), references=references) for knows in (True, False)
    )
    for result, limit in ((leak, None), (cleared, cleared.effect.clear_below / cleared.effect.unit)):
        gauge = result.document().summary.gauge
        assert (gauge.end, gauge.limit) == ("Usual original", limit)
        assert gauge.size.value == result.effect.size.value / result.effect.unit


@pytest.mark.parametrize("case", [case for case in CASES if "study" not in case])
def test_no_sentence_stands_twice(case):
    found = Read(re.sub(r"</(p|dd|dt|li|b|small|td|th|h\d|text|figcaption)>", ". ", page_of(case)))
    sentences = Counter(each for each in re.split(r"[. ]*\. ", found.text) if len(each.split()) > 7)
    assert [each for each, count in sentences.items() if count > 1] == []


def test_a_forests_votes_get_one_warning_of_precision_and_no_word_of_logits():
    def votes(seed, **shape):
        outputs = model(seed, **shape)
        probs = softmax(outputs.pop("logits"), axis=1)
        return outputs | {
            "probs": np.random.default_rng(seed).multinomial(50, probs.astype(float) * 0.999) / 50
        }

    result = audit(votes(1), references=[votes(2), votes(3)], original=votes(0, knows=True, shift=0))
    assert [each.startswith("Precision") for each in result.warnings if "Precision" in each] == [True]
    assert "logit" not in str(result)


def test_no_accuracy_is_shown_without_labels():
    found = read("no labels")
    assert "recovered by an attack" not in found.text
    assert (
        "tests for a leak; API restrictions; residual information Skipped: there are no labels." in found.text
    )


def test_the_expert_gets_every_attack_restriction_effect_and_class():
    result, text = result_of("leak"), read("leak").text
    for name, found in [*result.attacks.items(), *((each.name, each) for each in result.restrictions)]:
        low, high = found.forget_interval
        assert (
            f"{name} {found.forget_accuracy:.1%} {low:.1%} to {high:.1%} {found.retain_accuracy:.1%}" in text
        )
    for effect in result.effects:
        assert f"{effect.measure} “0” {effect.size.value / effect.unit:z.0%}" in text
    assert re.findall(r"(\d) 20\.00% \S+ \S+ (Yes|No)", text)[0] == ("0", "Yes")
    assert len(re.findall(r"\d 20\.00% \S+ \S+ No", text)) == 4


def test_a_long_table_says_what_it_leaves_out():
    text = read("1,100 classes").text
    assert "1,075 more" in text
    assert "The last 100 are only in the saved result" in text


def test_the_verdict_on_records_stands_beside_that_on_classes():
    records = result_of("records").records.model_copy(update={"verdict": "inconclusive"})
    both = result_of("honest").model_copy(update={"records": records})
    assert "Single records: inconclusive." in " ".join(str(both).split())
    assert "Single records: inconclusive." in Read(both.to_html()).first_screen


def test_roc_curves_are_the_results_own_on_log_axes():
    result = result_of("swap")
    [axes] = result.figures()["roc-1"].axes
    curve = result.attacks["confidence"].roc
    points = set(zip(*axes.lines[list(result.attacks).index("confidence")].get_data(), strict=True))
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert points >= {(x, y) for x, y in zip(curve.fpr, curve.tpr, strict=True) if x > 0 and y > 0}


def test_a_study_shows_ranks_ties_and_failures():
    found = read("class study")
    assert "1 cleared in every run “honest”" in found.first_screen
    assert "1 unsettled: no leak shown, but not cleared “broken”" in found.first_screen
    assert "3 of 15 runs failed" in found.first_screen
    assert "honest 1 0.01 −0.01 to 0.03" in found.text
    assert f"{MATHS} 4 0.51 0.49 to 0.53 0.0% 81.0% 84.9% 3 leak" in found.text
    assert f"{MATHS} Excess of 0.50. Leak in 3 runs. This reason is from seed 0" in found.text
    assert "broken The loss became <nan>. 3 runs, first in single-class, seed 0, forgetting “3”" in found.text


def test_a_method_with_a_failed_run_is_not_cleared():
    study = class_study({"retrain": 0.0, "honest": 0.0})
    cells = [*study.cells[:-1], study.cells[-1].model_copy(update={"verdict": None, "figures": {}})]
    summary = study.model_copy(update={"cells": cells}).document().summary
    assert summary.headline == "No method was shown to leak, but not all were cleared"


def drawn(figure):
    """The values of each series that has markers."""
    return [list(line.get_ydata()) for line in figure.axes[0].lines if line.get_marker() not in ("", "None")]


def test_a_class_studys_figures():
    figures = result_of("class study").figures()
    kinds = ["ranking", "recovery", "utility", "time", "imbalance-forget", "imbalance-forget-paper"]
    assert list(figures) == ["verdicts", *(f"group-1-{kind}" for kind in kinds)]
    lines = figures["group-1-recovery"].axes[0].lines
    claimed, recovered, by_paper = (list(line.get_xdata()) for line in lines if line.get_marker() != "None")
    assert claimed == [0, 0, 0, 0]
    assert recovered == pytest.approx([0.31, 0.31, 0.71, 0.81])
    assert by_paper == pytest.approx([0.11, 0.11, 0.51, 0.61])
    assert [retrained.get_xdata()[0] for retrained in lines[-2:]] == pytest.approx([0.31, 0.11])
    assert drawn(figures["group-1-imbalance-forget"])[-1] == pytest.approx([0.051, 0.51])
    assert drawn(figures["group-1-imbalance-forget-paper"])[-1] == pytest.approx([0.0255, 0.255])


def test_quality_is_drawn_against_the_budget_and_the_size():
    figures = result_of("record study").figures()
    for name, steps, values in [
        ("quality-by-epsilon-1", ["50", "no privacy"], [0.8, 0.4]),
        ("quality-by-size-1", ["1,000", "2,000"], [0.3, 0.4]),
    ]:
        assert [label.get_text() for label in figures[name].axes[0].get_xticklabels()] == steps
        assert drawn(figures[name]) == [[1, 1], pytest.approx(values)]


def test_no_two_methods_differ_in_colour_alone():
    study = class_study({"retrain": 0.0} | {f"method {k}": k / 50 for k in range(22)})
    [chart] = [chart for chart in study.document().charts if chart.name == "group-1-utility"]
    lines = chart.draw().axes[0].lines
    assert len({(line.get_marker(), line.get_markerfacecolor() == "white") for line in lines}) == 23


def test_provenance_is_complete_and_no_record_is_named():
    result = result_of("records")
    inputs = [InputFile(role="outputs", name="a.npz", sha256="5e" * 32)]
    provenance = result.provenance.model_copy(update={"inputs": inputs})
    text = Read(result.model_copy(update={"provenance": provenance}).to_html()).text
    for part in (
        "5e" * 32,
        f"version {provenance.version}",
        "Seed 0",
        "kappa = 0.1",
    ):
        assert part in text
    assert not re.search(r"\br\d+\b", read("records").text + read("swap").text)


def test_ids_are_unique_even_when_a_notebook_shows_a_result_twice():
    result = result_of("no labels")
    twice = result._repr_html_() + result._repr_html_()
    assert "<html" not in twice
    for html in (page_of("leak"), twice):
        ids = [attributes["id"] for _, attributes in Read(html).elements if "id" in attributes]
        assert len(ids) == len(set(ids)) > 0
        assert set(re.findall(r'(?:url\(|href=")#([^)"]+)', html)) <= set(ids)


def test_the_callers_matplotlib_neither_changes_nor_matters():
    expected = page_of("odd names")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "svg.fonttype": "path"}):
        before = dict(matplotlib.rcParams.copy().items())
        assert result_of("odd names").to_html() == expected
        assert dict(matplotlib.rcParams.copy().items()) == before


def test_names_in_figures_are_not_mathematics():
    labels = result_of("odd names").figures()["detection"].axes[0].get_yticklabels()
    assert {SCRIPT, MATHS} <= {label.get_text() for label in labels if not label.get_parse_math()}


def test_a_report_needs_neither_pytorch_nor_pyplot(tmp_path):
    result_of("nothing forgotten").save(tmp_path / "a.json")
    code = (
        "import sys; from vestige.api.saved import load_result; load_result('a.json').report('a.html');"
        "print({'torch', 'matplotlib.pyplot'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "set()\n", done.stderr
    assert (tmp_path / "a.html").read_text(encoding="utf-8") == page_of("nothing forgotten")


def test_a_report_on_a_million_rows_is_small():
    html = audit(model(0, knows=True, classes=3, rows=1_000_000)).to_html()
    assert "1,000,000 examples" in html
    assert len(html.encode()) < 2_000_000


def test_rounding_claims_no_more_than_was_measured():
    assert [percent(value) for value in (0, 1e-5, 0.99999, 1, None)] == [
        "0.0%",
        "<0.1%",
        ">99.9%",
        "100.0%",
        "–",
    ]
    assert [at_least(0.999, 2), at_least(0.29, 2), number(-0.001), number(-0.5)] == [
        "0.99",
        "0.29",
        "0.00",
        "−0.50",
    ]
