"""A LoRA adapter over a base with BatchNorm, whose statistics the adapter's file cannot hold."""

import numpy as np
import peft
import pytest
import torch
import transformers as hf
from tiny_pretrained import INTENTS, LABELS, logits, saved, vit

from vestige import VestigeError, predict, unlearn

PIXELS = np.random.default_rng(0).integers(0, 256, (48, 8, 8, 3), np.uint8)
Y = np.arange(48) % 4
REQUEST = {"retain": (PIXELS[Y != 1], Y[Y != 1]), "forget": (PIXELS[Y == 1], Y[Y == 1]), "classes": 1}


def adapted(model):
    settings = peft.LoraConfig(r=2, target_modules=["convolution"], modules_to_save=["classifier"])
    return peft.get_peft_model(model, settings).eval()


@pytest.fixture(scope="module")
def adapter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    torch.manual_seed(0)
    body = hf.ResNetModel(hf.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], layer_type="basic"))
    body.train()(torch.randn(16, 3, 8, 8))  # so that its statistics are not those of a reset
    base = saved(folder / "base", body, vit()[1])
    model = adapted(hf.AutoModelForImageClassification.from_pretrained(base, **LABELS))
    return saved(folder / "adapter", model, model.config)


@pytest.mark.parametrize("method", ["rebuild", "finetune", "random-labels"])
def test_the_saved_adapter_is_the_model_that_unlearned(adapter, tmp_path, method):
    result = unlearn(adapter, method, **REQUEST, settings={"epochs": 1})
    result.save(tmp_path)
    assert result.changed
    np.testing.assert_allclose(logits(predict(tmp_path, PIXELS)), logits(predict(result, PIXELS)), atol=1e-5)


@pytest.mark.parametrize("changed", ["running_mean", "weight"])
def test_a_changed_base_is_not_saved(adapter, tmp_path, changed):
    def method(model, request):
        getattr(model.resnet.embedder.embedder.normalization, changed).add_(0.1)

    result = unlearn(adapter, method, **REQUEST)
    with pytest.raises(VestigeError, match=f"normalization.{changed}: .* base under an adapter"):
        result.save(tmp_path / "new")
    assert list(tmp_path.iterdir()) == []


def test_an_adapter_whose_base_has_no_files_is_saved_with_a_warning(adapter, tmp_path):
    model = adapted(hf.ResNetForImageClassification(hf.AutoConfig.from_pretrained(adapter)))
    model.active_peft_config.base_model_name_or_path = str(adapter.parent)
    result = unlearn((model, vit()[1]), **REQUEST, settings={"epochs": 1})
    with pytest.warns(UserWarning, match="not compared with its base"):
        result.save(tmp_path)
    assert (tmp_path / "adapter_model.safetensors").is_file()


def test_the_commands_keep_adapters_and_miss_no_frozen_tensor(cli, adapter, tmp_path):
    np.savez(
        data := tmp_path / "d.npz", x=PIXELS, y=np.array(INTENTS)[Y], split=["train"] * 32 + ["test"] * 16
    )
    words = [adapter, data, "--forgotten", "alarm"]
    done = cli("unlearn", *words, "--set", "epochs=1", "-o", tmp_path / "new")
    assert done.status == 0, done.err
    notes = (tmp_path / "new" / "unlearning.json").read_text()
    assert "went back to their pretrained weights" in notes and "Frozen tensors" not in notes
    done = cli(
        "retrain", *words, "--recipe", "epochs=1,lr=0.01", "--count", 1, "--keep", "-o", tmp_path / "r"
    )
    assert done.status == 0, done.err
    assert (tmp_path / "r" / "reference-1" / "adapter_model.safetensors").is_file()
