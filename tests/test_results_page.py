from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def test_the_results_page_is_what_the_saved_results_give(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from experiments.reproduction.__main__ import PAGE, page

    assert PAGE.read_text(encoding="utf-8") == page()
