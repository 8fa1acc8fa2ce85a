import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy.special import log_softmax

from vestige import InputError, predict, read_outputs

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (7, 5, 6, 3), dtype=np.uint8)
W = RNG.normal(size=(90, 3)).astype(np.float32)
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]


def save(path, shape, *, dtype=TensorProto.FLOAT, nodes=(), outputs=None, **saving):
    """A linear model over flattened rows, whose result is `scores`."""
    graph = helper.make_graph(
        [
            helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
            helper.make_node("Flatten", ["floats"], ["flat"]),
            helper.make_node("MatMul", ["flat", "w"], ["scores"]),
            *nodes,
        ],
        "linear",
        [helper.make_tensor_value_info("x", dtype, shape)],
        outputs or [floats("scores")],
        [numpy_helper.from_array(W[: np.prod(shape[1:])], "w")],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path, **saving)
    return path


def floats(name):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)


def assert_saw(outputs, x):
    expected = log_softmax(x.reshape(len(x), -1) @ W[: x[0].size].astype(float), axis=1)
    np.testing.assert_allclose(outputs.log_probs, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("batch", ["n", 1, 3])
@pytest.mark.parametrize(("shape", "axes"), [((3, 5, 6), (0, 3, 1, 2)), ((5, 6, 3), (0, 1, 2, 3))])
def test_images_go_in_as_the_model_declares(tmp_path, batch, shape, axes):
    outputs = predict(save(tmp_path / "m.onnx", [batch, *shape]), PIXELS, mean=MEAN, std=STD, batch_size=4)
    assert_saw(outputs, ((PIXELS / 255 - MEAN) / STD).transpose(axes))


def test_a_model_that_takes_uint8_gets_the_pixels(tmp_path):
    model = save(tmp_path / "m.onnx", ["n", 5, 6, 3], dtype=TensorProto.UINT8)
    assert_saw(predict(model, PIXELS), PIXELS)
    with pytest.raises(InputError, match="takes uint8"):
        predict(model, PIXELS, divide_by=255)


@pytest.mark.parametrize("shape", [(5, 6), (30,), (1, 5, 6)])
def test_grey_images_are_scaled_with_a_warning(tmp_path, shape):
    outputs = predict(save(tmp_path / "m.onnx", ["n", *shape]), PIXELS[..., 0])
    assert_saw(outputs, PIXELS[..., 0] / 255)
    assert "not normalised" in outputs.warnings[0]


def test_a_dictionary_a_row_names_the_classes(tmp_path):
    names = ["ox", "cat", "hen"]
    nodes = [
        helper.make_node("Softmax", ["scores"], ["p"]),
        helper.make_node("ZipMap", ["p"], ["named"], domain="ai.onnx.ml", classlabels_strings=names),
    ]
    value = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    kind = helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.STRING, value))
    model = save(tmp_path / "m.onnx", ["n", 4], nodes=nodes, outputs=[helper.make_value_info("named", kind)])
    x = RNG.normal(size=(20, 4))
    outputs = predict(model, x)
    assert [outputs.classes[c] for c in outputs.predictions] == [names[c] for c in (x @ W[:4]).argmax(axis=1)]


def test_refusals(tmp_path):
    model = save(tmp_path / "m.onnx", ["n", 3, 5, 6], outputs=[floats("flat"), floats("scores")])
    with pytest.raises(InputError, match="output_name="):
        predict(model, PIXELS)
    with pytest.raises(InputError, match=r"shape \(3, 5, 6\), but they are \(3, 4, 4\)"):
        predict(model, PIXELS, output_name="scores", crop=4)
    save(model, ["n", 90], save_as_external_data=True, location="m.onnx.data", size_threshold=0)
    assert_saw(predict(model, PIXELS.reshape(7, 90)), PIXELS)
    (tmp_path / "m.onnx.data").unlink()
    with pytest.raises(InputError, match=r"m\.onnx\.data"):
        predict(model, PIXELS)


def test_the_command_never_overwrites_its_data(tmp_path, cli):
    np.savez(tmp_path / "d.npz", x=PIXELS)
    model = save(tmp_path / "m.onnx", ["n", 3, 5, 6])
    finished = cli("predict", model, "d.npz", "--data-dir", tmp_path, "-o", tmp_path / "d.npz")
    assert (finished.status, "is also an input" in finished.err) == (2, True)
    finished = cli("predict", model, tmp_path / "d.npz", "-o", tmp_path / "o.npz", "--resize", "4x4")
    assert (finished.status, (tmp_path / "o.npz").exists()) == (2, False)


def test_only_pytorch_models_need_pytorch_and_telemetry_is_off(tmp_path):
    np.savez(tmp_path / "d.npz", x=PIXELS, y=np.arange(7) % 3)
    save(tmp_path / "m.onnx", ["n", 3, 5, 6])
    script = """
import os, sys

class Watch:
    def find_spec(self, name, *_):
        assert name != "torch"
        if name.startswith("onnxruntime."):  # before any of its compiled code is loaded
            assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"

os.environ.pop("ORT_DISABLE_TELEMETRY")
sys.meta_path.insert(0, Watch())
from vestige.cli.main import main
from sklearn.naive_bayes import GaussianNB
import vestige

vestige.predict(GaussianNB().fit([[0], [1]], [0, 1]), [[0.2]])
vestige.predict(lambda rows: rows, [[2.0, 3.0]])
main()
"""
    words = ["predict", "m.onnx", "d.npz", "-o", "o.npz", "--mean", "0.4,0.5,0.6", "--std", "0.2,0.3,0.4"]
    done = subprocess.run(
        [sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "images of 3×5×6, (pixel / 255 − [0.4, 0.5, 0.6]) / [0.2, 0.3, 0.4]" in done.stdout
    assert_saw(read_outputs(tmp_path / "o.npz"), ((PIXELS / 255 - MEAN) / STD).transpose(0, 3, 1, 2))
