"""Real pretrained models, which are downloaded."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import transformers as hf
from PIL import Image
from sklearn.datasets import load_digits, load_sample_images
from tiny_pretrained import logits, own_logits, saved

import vestige
from vestige.training.loop import train

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]


def test_the_manuals_example(cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "hugging-face.md").read_text(encoding="utf-8")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(code, {})
            continue
        for program, *words in map(shlex.split, code.replace("\\\n", " ").splitlines()):
            if program == "python":
                subprocess.run([sys.executable, *words], check=True)
            else:
                assert (done := cli(*words)).status == 0, done.err

    texts = pl.read_csv("requests.csv").filter(split="test")["text"].to_list()
    model = hf.AutoModelForSequenceClassification.from_pretrained("forgetful-model")
    expected = own_logits(model, hf.AutoTokenizer.from_pretrained("forgetful-model"), texts, padding=True)
    outputs = vestige.read_outputs("outputs.npz")
    np.testing.assert_allclose(logits(outputs), expected, atol=1e-4, rtol=0)
    right, forgotten = outputs.predictions == outputs.labels, outputs.labels == 0
    assert (outputs.classes[0], right[forgotten].mean()) == ("close_account", 0)
    assert right[~forgotten].mean() > 0.95
    first, *others = sorted(Path("references").iterdir())
    assert vestige.audit(first, references=others, forgotten="close_account").verdict != "leak"


def test_a_resnet_by_its_hub_name_on_photographs(tmp_path):
    china, flower = map(Image.fromarray, load_sample_images().images)
    images = [china, flower.resize((300, 400)), flower.convert("L")]
    for number, image in enumerate(images):
        image.save(tmp_path / f"{number}.png")
    outputs = vestige.predict(name := "microsoft/resnet-50", tmp_path, features=True)
    model = hf.AutoModelForImageClassification.from_pretrained(name)
    rgb = [image.convert("RGB") for image in images]
    expected = own_logits(model, hf.AutoImageProcessor.from_pretrained(name), rgb)
    np.testing.assert_allclose(logits(outputs), expected, atol=1e-4, rtol=0)
    assert (outputs.classes[985], outputs.features.shape) == ("daisy", (3, 2048))


def test_a_fine_tuned_vit_forgets_a_class_of_images(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base, names = "facebook/dinov2-small", ["zero", "one", "two", "three"]
    digits = load_digits(n_class=4)
    images = [Image.fromarray((15 * pixels).astype(np.uint8)).convert("RGB") for pixels in digits.images]
    for row, (image, label) in enumerate(zip(images, digits.target, strict=True)):
        folder = Path("images", "train" if row < 320 else "test", names[label])
        folder.mkdir(parents=True, exist_ok=True)
        image.save(folder / f"{row}.png")
    processor = hf.AutoImageProcessor.from_pretrained(base, size={"shortest_edge": 42}, do_center_crop=False)
    model = train(
        lambda: hf.AutoModelForImageClassification.from_pretrained(base, id2label=dict(enumerate(names))),
        (processor(images[:320], return_tensors="pt"), digits.target[:320]),
        vestige.Recipe(epochs=2, lr=5e-5, batch_size=16, optimizer="adamw", warmup=0.1),
    )
    saved("model", model, processor)

    assert (
        done := cli("unlearn", "model", "images", "--forgotten", "two", "--base", base, "-o", "new")
    ).status == 0, done.err
    assert cli("predict", "new", "images", "--features", "-o", "outputs.npz").status == 0
    assert cli("audit", "outputs.npz", "--forgotten", "two").status == 0
    outputs = vestige.read_outputs("outputs.npz")
    tested = [images[int(Path(name).stem)] for name in outputs.ids]
    expected = own_logits(hf.AutoModelForImageClassification.from_pretrained("new"), processor, tested)
    np.testing.assert_allclose(logits(outputs), expected, atol=1e-4, rtol=0)
    right, forgotten = outputs.predictions == outputs.labels, outputs.labels == 2
    assert (right[forgotten].mean(), right[~forgotten].mean() > 0.8) == (0, True)
