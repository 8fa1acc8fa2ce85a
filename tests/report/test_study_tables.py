import io
import re
import shutil
import subprocess

import pytest
from report_cases import class_study, result_of
from rich.console import Console

from vestige.report.latex import latex, paper_table
from vestige.report.tables import markdown, tidy_csv
from vestige.study.results.metrics import metric_of

RUINED = {"retrain": 0.0, "wrecker": -0.5, "gradient-ascent": 0.4}


def terminal(result, width=100):
    console = Console(file=io.StringIO(), width=width)
    console.print(result.__rich__())
    return [" ".join(line.split()) for line in console.file.getvalue().splitlines()]


def test_a_ruined_model_that_ranks_first_is_marked_wherever_its_rank_stands():
    study = class_study(RUINED)
    assert "wrecker 1* −0.49 (−0.51 to −0.47) 0.0% −19.0% 10.0% 3 leak" in terminal(study)
    assert any(line.startswith("* Damaged: ") for line in terminal(study))
    assert "| wrecker | 1 (damaged) |" in markdown(study)
    assert "wrecker & 1 (damaged) & $-$0.49 ($-$0.51 to $-$0.47) &" in latex(study)
    document = study.document()
    assert "“wrecker”, which damaged the model" in document.summary.advice
    _, table, chart, *_ = document.sections[3].blocks
    assert [row[1] for row in table.rows] == ["1", "1*", "3"]
    assert [name for name, _ in chart.draw.args[0]] == ["1. retrain", "1*. wrecker", "3. gradient-ascent"]
    assert all("no win" in text for text in (markdown(study), latex(study), table.note, chart.caption))


def test_nothing_is_said_of_damage_where_there_is_none():
    study = result_of("class study")
    assert "amaged" not in str(study) + markdown(study) + latex(study)


def test_a_ranking_keeps_every_figure_whole_at_80_columns():
    lines = terminal(class_study({"retrain": 0.0, "a-name-" * 6: 0.4}), 80)
    assert any(line.startswith("retrain 1 0.01") and "0.0% 31.0% 89.9% 3" in line for line in lines)
    assert any(" 2 0.41 " in line and line.endswith("0.0% 71.0% 85.9% 3 leak") for line in lines)
    assert "retrain 1 1.00 (1.00 to 1.00) – – – no-leak-found" in terminal(result_of("record study"), 80)


def test_the_terminal_names_every_method_that_failed_once():
    text = " ".join(terminal(class_study({"retrain": 0.0} | dict.fromkeys(map(str, range(12))))))
    assert re.findall(r"(\d+): The loss became <nan>. \(3 runs", text) == list(map(str, range(12)))


def test_latex_shows_names_as_typed():
    text = latex(class_study({"retrain": 0.0, r"*[a]_1 & 5% {b} #$\~^<>|": 0.4}))
    escaped = r"{*}{[}a]\_1 \& 5\% \{b\} \#\$\textbackslash{}\textasciitilde{}\textasciicircum{}"
    assert f"\n{escaped}" + r"\textless{}\textgreater{}\textbar{} & 2 &" in text


def test_a_wide_latex_table_is_split_and_loses_no_column():
    study = class_study({"retrain": 0.0})
    figures = {f"attack{k}/forget_accuracy": k / 100 for k in range(8)}
    cells = [cell.model_copy(update={"figures": figures}) for cell in study.cells]
    metrics = study.metrics | {name: metric_of(name, "classes") for name in figures}
    text = latex(study.model_copy(update={"cells": cells, "metrics": metrics}))
    assert re.findall(r"\\begin{tabular}{l(r*)}", text) == ["rrrr", "rrrrrr", "rr"]
    assert r"\shortstack[r]{attack7\\forget\_accuracy (\%)} \\" in text
    assert r"retrain & 6.0 $\pm$ 0.0 & 7.0 $\pm$ 0.0 \\" in text


COLUMNS = {"retain_accuracy": "Kept", "rebalance/forget_accuracy": "Recovered, ours", "relative_time": "Time"}


def test_the_papers_table_bolds_the_best_sound_method_in_each_direction():
    study = class_study(
        {"retrain": 0.0, "near": 0.1, "twin": 0.1, "quick": 0.4, "wrecker": -0.01, "gone": None}
    )
    text = paper_table(study, COLUMNS, "tab:mine").replace(r"\boldmath ", "").replace(r" $\pm$ ", "±")
    assert r"\label{tab:mine}" in text
    header = r"Kept (\%) $\uparrow$ & \shortstack[r]{Recovered\\ours (\%)} & Time $\downarrow$ & Leaks"
    assert [line.removesuffix(r" \\") for line in text.splitlines() if " & " in line] == [
        f"Method & {header}",
        "retrain & 89.9±0.1 & 31.0±1.0 & 0.99±0.01 & 0/3",
        r"wrecker$^\dagger$ & 10.0±0.0 & 30.0±1.0 & 1.00±0.01 & 3/3",
        r"near & \textbf{88.9±0.1} & \textbf{41.0±1.0} & 0.89±0.01 & 3/3",
        r"twin & \textbf{88.9±0.1} & \textbf{41.0±1.0} & 0.89±0.01 & 3/3",
        r"quick & 85.9±0.1 & 71.0±1.0 & \textbf{0.59±0.01} & 3/3",
        "gone & -- & -- & -- & 0/0 (3 failed)",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs a TeX engine")
def test_all_tables_compile_whatever_the_names(tmp_path):
    odd = class_study({**RUINED, r"*[a]_1 & 5% {b} #$\~^<>|`é": 0.4, r"\input{missing}": 0.5})
    records = result_of("record study")
    tables = [latex(odd), paper_table(odd, COLUMNS, "tab:a", "100% & more"), latex(records)]
    tables.append(paper_table(records, {"quality": "Q"}, "tab:b"))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, *tables, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False
    )
    assert (done.returncode, "Overfull" in done.stdout) == (0, False), done.stdout
    assert re.findall(r"\\newlabel{(.*?)}", (tmp_path / "paper.aux").read_text()) == ["tab:a", "tab:b"]


def test_a_name_is_no_formula_in_a_spreadsheet_but_a_negative_figure_stays_a_number():
    assert "single-class,'=1+1,3,0,leak,excess,-0.5\n" in tidy_csv(class_study({"=1+1": -0.5}))
