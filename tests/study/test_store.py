import errno
import json
import os
import shutil
from dataclasses import make_dataclass
from pathlib import Path

import numpy as np
import pytest

import vestige
from vestige.errors import InputError, VestigeError
from vestige.study.engine.keys import code_digest, digest
from vestige.study.engine.store import Store

KEY = digest("a key")


def test_an_entry_comes_back_in_another_run(tmp_path):
    Store(tmp_path).put(KEY, "weights", b"abc", {"seconds": 1.5})
    entry = Store(tmp_path).get(KEY)
    assert (entry.read(), entry.facts) == (b"abc", {"seconds": 1.5})
    assert Store(tmp_path).get(digest("another key")) is None


def test_the_first_of_two_runs_wins_and_both_use_its_entry(tmp_path):
    first, second = Store(tmp_path), Store(tmp_path)
    assert second.get(KEY) is None
    first.put(KEY, "weights", b"first", {})
    assert second.put(KEY, "weights", b"second", {}).read() == b"first"
    assert not list((tmp_path / "staging").iterdir())


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("weights", lambda path: path.write_bytes(b"abd")),
        ("weights", lambda path: path.unlink()),
        ("manifest.json", lambda path: path.write_bytes(path.read_bytes()[:40])),
        ("manifest.json", lambda path: path.write_text(path.read_text().replace("1.5", "2.5"))),
        ("manifest.json", lambda path: path.write_text("[]")),
        ("manifest.json", lambda path: path.unlink()),
    ],
)
def test_a_damaged_entry_is_set_aside_and_replaced(tmp_path, name, damage):
    damage(Store(tmp_path).put(KEY, "weights", b"abc", {"seconds": 1.5}).path.with_name(name))
    store = Store(tmp_path)
    assert store.get(KEY) is None
    assert store.put(KEY, "weights", b"new", {}).read() == b"new"
    assert len(list((tmp_path / "damaged").iterdir())) == 1


def test_an_entry_under_another_key_is_not_trusted(tmp_path):
    store = Store(tmp_path)
    ours, theirs = (store.put(key, "weights", key.encode(), {}).path.parent for key in (KEY, digest("other")))
    shutil.copytree(theirs, ours, dirs_exist_ok=True)
    assert Store(tmp_path).get(KEY) is None


def test_damage_during_a_run_is_noticed(tmp_path):
    entry = Store(tmp_path).put(KEY, "weights", b"abc", {})
    entry.path.write_bytes(b"abd")
    with pytest.raises(VestigeError, match="changed during the run"):
        entry.read()


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    manifest = Store(tmp_path).put(KEY, "weights", b"abc", {}).path.with_name("manifest.json")
    manifest.write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="store format 2"):
        Store(tmp_path).put(KEY, "weights", b"abc", {})
    assert manifest.exists()


def test_a_full_disk_leaves_nothing_half_written(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(VestigeError, match=r"No space left.*resumes"):
        Store(tmp_path).put(KEY, "weights", b"abc", {})
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_only_abandoned_staging_is_swept(tmp_path):
    old, young = (tmp_path / "staging" / (letter * 32) for letter in "ab")
    old.mkdir(parents=True)
    young.mkdir()
    os.utime(old, (0, 0))
    Store(tmp_path).sweep()
    assert list((tmp_path / "staging").iterdir()) == [young]


def test_keys_follow_values_and_not_their_layout():
    assert digest({"a": 1, "b": np.array([1, 2], np.int32)}) == digest({"b": np.array([1, 2]), "a": 1})
    assert digest(np.array([1, 2])) != digest(np.array([1, 3]))


def test_a_key_is_never_made_from_the_names_of_fields():
    with pytest.raises(TypeError, match="cannot be part of a key"):
        digest(make_dataclass("Recipe", [("epochs", int)])(5))


def test_the_digest_of_code_sees_any_edit_and_refuses_a_missing_folder(tmp_path):
    for copy, text in (("a", "x = 1"), ("b", "x = 1"), ("edited", "x = 2")):
        (tmp_path / copy / "deep").mkdir(parents=True)
        (tmp_path / copy / "deep" / "module.py").write_text(text)
    assert code_digest(tmp_path / "a") == code_digest(tmp_path / "b") != code_digest(tmp_path / "edited")
    assert code_digest() == code_digest(Path(vestige.__file__).parent)
    with pytest.raises(FileNotFoundError, match="moved"):
        code_digest(tmp_path / "moved")


@pytest.mark.parametrize(("given", "modes"), [(0o755, [0o700, 0o600]), (0o2775, [0o750, 0o640])])
def test_entries_are_their_owners_alone_unless_the_folder_is_a_groups(tmp_path, given, modes):
    tmp_path.chmod(given)
    before = os.umask(0o022)
    try:
        path = Store(tmp_path).put(KEY, "weights", b"abc", {}).path
    finally:
        os.umask(before)
    assert [each.stat().st_mode & 0o777 for each in (path.parent, path)] == modes
