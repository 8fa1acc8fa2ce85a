import tomllib

import numpy as np
import pytest

from vestige.data.catalogue import OFFICIAL
from vestige.study.engine.local import InProcess
from vestige.study.engine.schedule import execute
from vestige.study.engine.store import Store, StoreEntry
from vestige.study.plan.setup import resolve
from vestige.study.run import plan_study
from vestige.study.spec.reading import preset_descriptions, preset_paths, read_study

PAPER = [name for name in preset_paths() if name.endswith("-paper")]
TWELVE = {"unroll", "unroll-f", "gradient-ascent", "fisher", "boundary-shrink", "boundary-expand"}
TWELVE |= {"bad-teacher", "sparse", "scrub", "salun", "unsc", "pru"}
SEVEN = {"none", "retrain-final", "finetune-final", "fisher", "gradient-ascent", "salun", "ssd"}


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """Random images in the shape of each official data set."""
    folder = tmp_path_factory.mktemp("data")
    for name, official in OFFICIAL.items():
        labels = np.arange(1000) % len(official.class_names)
        images = np.random.default_rng(0).integers(256, size=(len(labels), *official.shape), dtype=np.uint8)
        np.savez(
            folder / f"{name}.npz", x_train=images, y_train=labels, x_test=images[::-1], y_test=labels[::-1]
        )
    return folder


def tables_of(name):
    return tomllib.loads(preset_paths()[name].read_text())


def test_each_experiment_has_both_presets():
    experiments = [*OFFICIAL, "swap-privacy", "swap-size"]
    assert set(preset_descriptions()) == {
        "demo",
        "swap-lira-cpu",
        *(f"{e}-{s}" for e in experiments for s in ("cpu", "paper")),
    }


@pytest.mark.parametrize("name", preset_paths())
def test_a_preset_is_valid_and_searches_all_its_methods_alike(name, noise):
    tables = tables_of(name)
    tables["data"].update(train_rows=None, test_rows=None)  # the stand-in has fewer
    tables["seeds"] = tables["seeds"][:1]
    for group in plan_study(tables, noise, False).groups:
        methods = {search.config.label for search in group.searches}
        assert name == "demo" or methods > (SEVEN if name.startswith("swap") else TWELVE)
        assert name.startswith(("demo", "swap")) or "scrub-as-run" in methods
        assert len({len(search.trials) for search in group.searches} - {0}) == 1


def shortened(settings):
    """One pass with the first candidate."""
    single = {**settings, **settings.get("single-class", {})}
    short = {key: value[:1] if isinstance(value, list) else value for key, value in single.items()}
    limits = {"epochs": 1, "rounds": 1, "refine_epochs": 1, "rows": 1}
    return {key: limits.get(key, value) for key, value in short.items() if not key.endswith("-class")}


@pytest.mark.parametrize("name", PAPER)
def test_a_paper_preset_takes_real_steps_with_every_method(name, noise, tmp_path):
    """The published architecture and recipe, but two channels wide and for one epoch of 24 rows."""
    tables = tables_of(name)
    tables["seeds"], tables["training"]["epochs"], tables["network"]["width"] = [0], 1, 2
    tables["data"]["train_rows"] = 30
    tables["methods"] = {method: shortened(settings) for method, settings in tables["methods"].items()}
    if "classes" in tables:
        setup = resolve(*read_study(tables), noise, False)
        tables["classes"] = {"single": [setup.data.class_names[setup.data.y_train[setup.train[0]]]]}
    else:
        tables["records"].update(shares=[1.0], alpha=0.3)
    plan = plan_study(tables, noise, False)
    models = [cell.models[0] for cell in plan.groups[0].cells]
    outcomes = execute(models, Store(tmp_path), InProcess(plan.setup.context), lambda *_: None)
    assert [outcomes[model] for model in models if not isinstance(outcomes[model], StoreEntry)] == []
    assert len({outcomes[model].sha256 for model in models}) >= len(models) - 1
