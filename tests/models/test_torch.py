import numpy as np
import pytest
import torch
from safetensors.torch import save_file, save_model
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from vestige import InputError, predict, read_outputs

PIXELS = np.random.default_rng(0).integers(0, 256, (9, 4, 4, 3), dtype=np.uint8)
X = torch.from_numpy(PIXELS).permute(0, 3, 1, 2) / 255
Y = torch.arange(9) % 3
FACTORY = """
from torch import nn

def build():
    return nn.Sequential(nn.Conv2d(3, 2, 3), nn.BatchNorm2d(2), nn.Dropout(), nn.Flatten(), nn.Linear(8, 3))
"""


def build():
    names = {}
    exec(FACTORY, names)
    return names["build"]()


@pytest.fixture
def model():
    torch.manual_seed(0)
    model = build()
    model[1].running_mean += 0.3
    return model


def assert_from(outputs, model, x=X):
    expected = model.eval()(x).double().log_softmax(1).detach()
    np.testing.assert_allclose(outputs.log_probs, expected, atol=1e-5)


@pytest.mark.parametrize(
    "data", [(PIXELS, Y), (X, Y), TensorDataset(X, Y), DataLoader(TensorDataset(X, Y), 2, True)]
)
def test_a_module_runs_in_order_in_evaluation_mode_and_is_left_alone(model, data):
    outputs = predict(model, data, batch_size=4)
    assert model.training
    assert model[1].num_batches_tracked == 0
    assert_from(outputs, model)
    np.testing.assert_array_equal(outputs.labels, Y)


def test_half_precision_is_widened_on_a_copy(model):
    outputs = predict(model.half(), X)
    assert model[0].weight.dtype == torch.float16
    assert_from(outputs, model.float())


def test_three_means_make_grey_images_colour(model):
    outputs = predict(model, PIXELS[..., 0], mean=[0, 1, 2])
    assert_from(outputs, model, X[:, :1] - torch.arange(3).view(3, 1, 1))


def prefixed(model, prefix):
    return {prefix + name: value for name, value in model.state_dict().items()}


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("w.safetensors", lambda model, path: save_file(prefixed(model, "module."), path)),
        ("w.pt", lambda model, path: torch.save(model.state_dict(), path)),
        (
            "w.th",
            lambda model, path: torch.save(
                {"state_dict": prefixed(model, "_orig_mod.module."), "epoch": 3}, path
            ),
        ),
        (
            "w.pth",
            lambda model, path: torch.save(
                {"net": model.state_dict()}, path, _use_new_zipfile_serialization=False
            ),
        ),
    ],
)
def test_the_command_fills_a_factorys_model(model, name, save, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "their_network.py").write_text(FACTORY)
    np.savez("d.npz", x=PIXELS, y=Y, class_names=["[red]a", "b", "c\x1b"])
    save(model, name)
    finished = cli("predict", "their_network:build", "d.npz", "--weights", name, "-o", "o.npz", "--mean", "0")
    assert finished.status == 0, finished.err
    assert "'[red]a'" in finished.out
    assert "\x1b" not in finished.out
    assert_from(read_outputs("o.npz"), model)


def test_tied_weights_are_stored_once(tmp_path):
    def tied():
        model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
        model[1].weight = model[0].weight
        return model

    save_model(model := tied(), tmp_path / "w.safetensors")
    assert_from(predict(tied, X[:, :, 0, 0], weights=tmp_path / "w.safetensors"), model, X[:, :, 0, 0])


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_bad_checkpoints_are_refused(model, tmp_path):
    state, path = model.state_dict(), tmp_path / "w.pt"
    for saved, message in [
        (model, r"could run code.*torch\.save\(model\.state_dict\(\), PATH\)"),
        ({"state_dict": state, "hook": Touches(tmp_path / "touched")}, "could run code"),
        ({"model": state, "ema": state}, "several sets of weights"),
        ({name: value for name, value in state.items() if name != "1.running_var"}, "lacks '1.running_var'"),
        ({**state, "5.weight": Y}, "also has '5.weight'"),
        ({**state, "4.bias": torch.zeros(2)}, "size mismatch for 4.bias"),
        (X, "holds no state dict"),
    ]:
        torch.save(saved, path)
        with pytest.raises(InputError, match=message):
            predict(build, X, weights=path)
    assert not (tmp_path / "touched").exists()
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="is damaged"):
        predict(build, X, weights=path)


def test_factories_by_file_and_bad_ones(tmp_path):
    (tmp_path / "by_file.py").write_text(FACTORY)
    assert "untrained" in predict(f"{tmp_path}/by_file.py:build", X).warnings[0]
    for reference, message in [
        (f"{tmp_path}/by_file.py:make", "has no attribute 'make'"),
        (f"{tmp_path}/json.py:loads", "another module named json"),
        ("no_such_module:build", "cannot be imported"),
        ("torch.nn:Linear", "called without arguments"),
        ("builtins:dict", "must return an nn.Module"),
    ]:
        with pytest.raises(InputError, match=message):
            predict(reference, X)
