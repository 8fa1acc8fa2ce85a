"""Files as earlier releases wrote them. They are never rewritten, and must keep opening whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vestige

FOLDER = Path(__file__).parent / "released" / "format-1"


def holds(now, saved):
    """Whether everything saved is still there. Later versions may add keys."""
    if isinstance(saved, dict):
        return all(key in now and holds(now[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(now) == len(saved) and all(map(holds, now, saved))
    return now == saved


@pytest.mark.parametrize("suffix", ["npz", "csv", "parquet"])
def test_outputs_files_open(suffix):
    outputs = vestige.read_outputs(FOLDER / f"outputs.{suffix}")
    assert (outputs.classes, outputs.ids[7]) == (("cat", "dog", "=owl", "fox"), "007")
    np.testing.assert_array_equal(outputs.labels, np.arange(120) % 4)
    logits = outputs.log_probs + outputs.log_normaliser[:, None]
    np.testing.assert_allclose(logits, np.load(FOLDER / "outputs.npz")["logits"], atol=1e-5)


@pytest.mark.parametrize("kind", ["audit", "swap", "study", "probe"])
def test_results_open_whole(kind):
    path = FOLDER / f"{kind}.json"
    assert holds(json.loads(vestige.load_result(path).to_json()), json.loads(path.read_bytes()))


def test_a_study_file_finds_its_models_in_its_store(cli, tmp_path):
    store = shutil.copytree(FOLDER / "store", tmp_path / "store")
    done = cli("run", FOLDER / "study.toml", "--out", tmp_path, "--store", store, "--dry-run")
    assert "0 needed, 4 cached" in done.out + done.err
