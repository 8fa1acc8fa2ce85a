import pytest
import small_studies
from report_cases import class_study

from vestige import InputError
from vestige.study.engine.store import Store
from vestige.study.results import delivery


def test_a_report_is_drawn_again_only_for_another_result_or_other_code(tmp_path, monkeypatch):
    drawn = []

    def page(document):
        drawn.append(document.subject)
        return f"drawing {len(drawn)}: ε"

    def report_of(result):
        return delivery.stored_report(result, Store(tmp_path))

    monkeypatch.setattr("vestige.report.html.page", page)
    study = class_study({"retrain": 0.0})
    assert report_of(study) == "drawing 1: ε"
    assert report_of(study.model_copy(update={"name": "other"})) == "drawing 2: ε"
    assert report_of(study) == "drawing 1: ε"
    monkeypatch.setattr(delivery, "code_digest", lambda: "edited")
    assert report_of(study) == "drawing 3: ε"


@pytest.mark.parametrize(
    "files", [{"results.csv": "mine"}, {"results.json": '{"kind":"study"}', "paper.tex": r"\documentclass"}]
)
def test_files_that_no_study_wrote_are_not_replaced(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="is not from a study"):
        small_studies.run_undrawn(small_studies.class_study({}), tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files
