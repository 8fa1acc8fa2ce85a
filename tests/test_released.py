"""Files as earlier releases wrote them. They are never rewritten, and must keep opening whole."""

import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from small_studies import run_undrawn, stored_jobs

import vestige
from vestige.readers.reading import read_outputs
from vestige.study.engine.jobs import key_of
from vestige.study.engine.keys import digest
from vestige.study.engine.schedule import in_order
from vestige.study.run import plan_study

RELEASED = Path(__file__).parent / "released"
FIRST, SECOND = RELEASED / "format-1", RELEASED / "format-2"
RESULTS = [path for path in sorted(RELEASED.glob("*/*.json")) if path.stem not in ("keys", "tasks")]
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
    losses, rows = read_outputs(SECOND / f"losses.{suffix}"), np.arange(120)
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
    """A setting added since to Recipe or to the method needs a former value: see `former_settings.py`."""
    study = {"seeds": [0], "data": {"name": "digits"}, "network": {"name": "mlp"}, "classes": {"single": [3]}}
    plan = plan_study({**study, "methods": {"m": {"use": method, **saved["settings"]}}}, None, False)
    assert key_of(plan.groups[0].cells[1].models[0].candidates[0], {}) == saved["key"]


def lasting_tasks(folder):
    """Every kind of task whose product outlives a release, with every part that a key may have."""
    (folder / "net.py").write_text(
        "from torch import nn\n\n\ndef make(classes, size):\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(64, size), nn.Linear(size, classes))\n"
    )
    save_file({"1.weight": np.ones((4, 64), "f4"), "1.bias": np.ones(4, "f4")}, folder / "start.safetensors")
    own = {
        "name": "net:make",
        "arguments": {"size": 4},
        "trainable": ["2"],
        "pretrained": "start.safetensors",
    }
    trained = next(
        path
        for path in FIRST.glob("store/entries/*/*/weights.safetensors")
        if '"original (seed 0)"' in path.with_name("manifest.json").read_text()
    )
    methods = {"scrub": {"milestones": [[1], []], "guard": 0.1}, "sparse": {"schedule": "cosine"}}
    studies = [
        {"network": {"name": "mlp", "width": 16, "weights": str(trained)}, "classes": {"single": [3]}},
        {"network": own, "requests": {"a": {"ids": list(range(2, 4))}}, "training": {"bfloat16": True}},
        {"network": {"name": "mlp"}, "records": {"epsilons": [8]}},
    ]
    for study in studies:
        data = {"name": "digits", "validation": 0.01}
        plan = plan_study({"seeds": [0], "data": data, "methods": methods, **study}, None, False)
        tasks = [task for job in in_order(plan.goals) for task in job.candidates]
        yield from (task for task in tasks if isinstance(task.version, int))


def test_released_tasks_keep_their_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = defaultdict(set)
    for task in lasting_tasks(tmp_path):
        keys[task.kind].add(key_of(task, {}))
    saved = json.loads((SECOND / "tasks.json").read_bytes())
    assert {kind: digest(sorted(each)) for kind, each in keys.items()} == saved
