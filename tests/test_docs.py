"""The manual's examples run, in order, beside what `vestige demo` leaves; and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from manual import BLOCK, examples

import vestige

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# The demo is run once, so these tests share a process.
pytestmark = pytest.mark.xdist_group("demo")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    from vestige.cli.demo import command

    folder = tmp_path_factory.mktemp("demo") / "vestige-demo"
    command(folder)
    return folder


def test_the_demo_finds_both_leaks_and_clears_retraining(demo):
    references = [demo / f"retrained-{seed}.npz" for seed in (2, 3, 4)]
    names = ("random-labels", "bias-shift", "retrained-1")
    results = [vestige.audit(demo / f"{name}.npz", references=references, forgotten=3) for name in names]
    assert [result.verdict for result in results] == ["leak", "leak", "no-leak-found"]
    assert all(result.before.forget_accuracy < 0.15 for result in results)
    assert "no-leak-found" in (demo / "retrained-1.html").read_text(encoding="utf-8")
    assert "trained without the rows of 1 person" in (demo / "receipt.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, demo, cli, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "vestige-demo")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "manual"}
    for language, code in examples(page):
        if language == "python":
            exec(code, namespace)
            continue
        for line in filter(str.strip, code.replace("\\\n", " ").splitlines()):
            words = shlex.split(line, comments=True)
            if words == ["vestige", "demo"]:  # its files are here already
                continue
            if words[:1] == ["vestige"]:
                fails = "||" in words  # the page shows a command that must fail
                done = cli(*words[1 : words.index("||") if fails else None])
                assert done.status == fails, f"{line}\n{done.err}"
            else:
                subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
