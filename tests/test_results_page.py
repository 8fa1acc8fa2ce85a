from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def test_the_results_page_is_what_the_saved_results_give(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from experiments.reproduction.__main__ import PAGES, page

    for name, path in PAGES.items():
        assert path.read_text(encoding="utf-8") == page(name)
