"""Files as earlier releases wrote them. They are never rewritten, and must keep opening whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import public_interface
import pytest
from small_studies import run_undrawn, stored_jobs

import vestige
from vestige.readers.reading import read_evidence
from vestige.study.engine.jobs import key_of
from vestige.study.run import plan_study

RELEASED = Path(__file__).parent / "released"
FIRST, SECOND = RELEASED / "format-1", RELEASED / "format-2"
RESULTS = [path for path in sorted(RELEASED.glob("*/*.json")) if path.stem not in ("keys", "interface")]
KEYS = [
    pair for path in sorted(RELEASED.glob("*/keys.json")) for pair in json.loads(path.read_bytes()).items()
]


def short_name(path):
    return f"{path.parent.name}/{path.name}"


def holds(now, saved):
    """Whether everything saved is still there. Later versions may add keys."""
    if isinstance(saved, dict):
        return all(key in now and holds(now[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(now) == len(saved) and all(map(holds, now, saved))
    return now == saved


@pytest.mark.parametrize("suffix", ["npz", "csv", "parquet"])
def test_outputs_files_open(suffix):
    outputs = vestige.read_outputs(FIRST / f"outputs.{suffix}")
    assert (outputs.classes, outputs.ids[7]) == (("cat", "dog", "=owl", "fox"), "007")
    np.testing.assert_array_equal(outputs.labels, np.arange(120) % 4)
    logits = outputs.log_probs + outputs.log_normaliser[:, None]
    np.testing.assert_allclose(logits, np.load(FIRST / "outputs.npz")["logits"], atol=1e-5)


def test_features_and_groups_open():
    outputs = vestige.read_outputs(SECOND / "features.npz")
    np.testing.assert_array_equal(outputs.features, np.load(SECOND / "features.npz")["features"])
    assert outputs.groups.tolist() == [f"p{row // 4}" for row in range(200)]


@pytest.mark.parametrize("suffix", ["npz", "csv", "parquet"])
def test_files_of_losses_open(suffix):
    losses, rows = read_evidence(SECOND / f"losses.{suffix}"), np.arange(120)
    assert (losses.ids[7], losses.groups[7], losses.split[59], losses.split[60]) == (
        "007",
        "p2",
        "forget",
        "test",
    )
    np.testing.assert_array_equal([losses.loss, losses.scores["min-k"]], [rows / 4, rows / 2])


@pytest.mark.parametrize("path", RESULTS, ids=short_name)
def test_results_open_whole(path):
    assert holds(json.loads(vestige.load_result(path).to_json()), json.loads(path.read_bytes()))


@pytest.mark.parametrize("study", sorted(RELEASED.glob("*/*.toml")), ids=short_name)
def test_a_study_resumes_from_its_store_with_its_models_and_outputs(study, tmp_path):
    store = shutil.copytree(study.parent / "store", tmp_path / "store")
    before = stored_jobs(store) | stored_jobs(store, "logits.npz")
    result = run_undrawn(study, tmp_path)
    assert (result.failed, len(result.cells)) == ([], 2 * len(result.groups))
    assert stored_jobs(store) | stored_jobs(store, "logits.npz") == before
    assert study.name != "records.toml" or 7 < result.cells[0].figures["epsilon_spent"] <= 8


@pytest.mark.parametrize(("method", "saved"), KEYS)
def test_released_settings_keep_their_key(method, saved):
    """A setting added since to Recipe or to the method needs a former value: see `as_formerly`."""
    study = {"seeds": [0], "data": {"name": "digits"}, "network": {"name": "mlp"}, "classes": {"single": [3]}}
    plan = plan_study({**study, "methods": {"m": {"use": method, **saved["settings"]}}}, None, False)
    assert key_of(plan.groups[0].cells[1].models[0].candidates[0], {}) == saved["key"]


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/interface.json")), ids=short_name)
def test_every_released_call_and_command_line_still_means_the_same(path):
    now, breaks = public_interface.describe(), []
    for name, saved in json.loads(path.read_bytes()).items():
        if name not in now:
            breaks.append(f"{name} is gone")
            continue
        breaks += [f"{name}: {key} has changed" for key in saved if not holds(now[name], {key: saved[key]})]
        added = {key: facts for key, facts in now[name].items() if key not in saved}
        breaks += [f"{name}: {key} is new and required" for key in added if "default" not in added[key]]
    assert breaks == []
