import runpy
from pathlib import Path

from vestige.data.loading import load_dataset


def test_a_class_hidden_in_somebody_elses_resnet_is_recovered(shared_data):
    script = runpy.run_path(Path(__file__).parents[2] / "experiments" / "foreign_checkpoint.py")
    audits = script["audits"](
        shared_data / "models" / "cifar10-resnet20.safetensors",
        load_dataset(shared_data / "images" / "cifar10-subset.npz"),
        {"bias-shift": {"shift": 50}, "fisher": {"rows": 4, "alpha": 1e-9}, "retrain-final": {"epochs": 50}},
        forgotten=1,
        forget_rows=8,
        retain_rows=90,
        test_rows=200,
    )
    found = dict(audits)
    for audit in found.values():
        assert audit.before.forget_accuracy < 0.15 and audit.before.retain_accuracy > 0.8
        assert audit.verdict != "no-leak-found"
    hidden = found["bias-shift"]
    assert hidden.attacks[hidden.attack].forget_accuracy > 0.8
