import sys

import pytest

from vestige import InputError
from vestige.importing import find_named, import_object, searching


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The working folder and another, each with a module of the same name."""
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "own_code.py").write_text(f"class Own:\n    place = {name!r}\n")
    (tmp_path / "here" / "broken_code.py").write_text("1 / 0")
    monkeypatch.chdir(tmp_path / "here")
    yield tmp_path
    sys.modules.pop("own_code", None)


def test_the_working_folder_is_searched_and_left_off_the_path(folders):
    before = list(sys.path)
    assert find_named("method", "own_code:Own.place", {}, "vestige.methods") == "here"
    assert sys.path == before


def test_a_searched_folder_takes_the_working_folders_place(folders):
    with searching(folders / "there"):
        assert import_object("own_code:Own.place") == "there"


def test_a_file_is_never_taken_for_another_of_its_name(folders):
    assert import_object("../there/own_code.py:Own.place") == "there"
    with pytest.raises(InputError, match="another module named own_code is in the way"):
        import_object("own_code.py:Own")


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("broken_code:x", "ZeroDivisionError"),
        ("own_code:Gone", "AttributeError"),
        ("own_code", "module:name"),
    ],
)
def test_what_cannot_be_imported_says_why(folders, reference, cause):
    with pytest.raises(InputError, match=f"{reference} cannot be imported.*{cause}"):
        import_object(reference)
