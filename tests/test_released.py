"""Files as earlier releases wrote them. They are never rewritten, and must keep opening whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import public_interface
import pytest
from small_studies import run_undrawn, stored_jobs

import vestige
from vestige.study.engine.jobs import key_of
from vestige.study.run import plan_study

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


@pytest.mark.parametrize("study", ["study.toml", "records.toml"], ids=["classes", "records with DP"])
def test_a_study_resumes_from_its_store_with_its_models_and_outputs(study, tmp_path):
    store = shutil.copytree(FOLDER / "store", tmp_path / "store")
    before = stored_jobs(store) | stored_jobs(store, "logits.npz")
    result = run_undrawn(FOLDER / study, tmp_path)
    assert (result.failed, len(result.cells)) == ([], 2)
    assert stored_jobs(store) | stored_jobs(store, "logits.npz") == before
    assert study == "study.toml" or 7 < result.cells[0].figures["epsilon_spent"] <= 8


@pytest.mark.parametrize(("method", "saved"), json.loads((FOLDER / "keys.json").read_bytes()).items())
def test_released_settings_keep_their_key(method, saved):
    """A setting added since to Recipe or to the method needs a former value: see `as_formerly`."""
    study = {"seeds": [0], "data": {"name": "digits"}, "network": {"name": "mlp"}, "classes": {"single": [3]}}
    plan = plan_study({**study, "methods": {"m": {"use": method, **saved["settings"]}}}, None, False)
    assert key_of(plan.groups[0].cells[1].models[0].candidates[0], {}) == saved["key"]


def test_every_released_call_and_command_line_still_means_the_same():
    now, breaks = public_interface.describe(), []
    for name, saved in json.loads((FOLDER / "interface.json").read_bytes()).items():
        if name not in now:
            breaks.append(f"{name} is gone")
            continue
        breaks += [f"{name}: {key} has changed" for key in saved if not holds(now[name], {key: saved[key]})]
        added = {key: facts for key, facts in now[name].items() if key not in saved}
        breaks += [f"{name}: {key} is new and required" for key in added if "default" not in added[key]]
    assert breaks == []
