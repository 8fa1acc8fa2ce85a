import json
import socket
from types import SimpleNamespace

import numpy as np
import pandas as pd
import peft
import polars as pl
import pytest
import torch
import transformers as hf
from PIL import Image
from tiny_models import Rows, identical
from tiny_pretrained import INTENTS, LABELS, WORDS, bert, logits, own_logits, saved, sentences, tokenizer, vit
from torch.utils.data import ConcatDataset, DataLoader, Subset

from vestige import InputError, predict, read_outputs, swap_test, unlearn

TEXTS, NAMES = sentences(24)
MODEL, TOKENIZER = bert(), tokenizer()
EXPECTED = own_logits(MODEL, TOKENIZER, TEXTS, padding=True)


@pytest.fixture(autouse=True)
def nothing_is_contacted(monkeypatch):
    tried = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: tried.append(host) or [])
    yield
    assert tried == []


@pytest.fixture
def folder(tmp_path):
    return saved(tmp_path / "model", MODEL, TOKENIZER)


def assert_right(outputs, expected=EXPECTED):
    np.testing.assert_allclose(logits(outputs), expected, atol=1e-5)


def label_names(outputs):
    return [outputs.label_names[label] for label in outputs.labels]


def test_every_form_of_model_gives_transformers_own_logits(folder):
    pipeline = hf.pipeline("text-classification", MODEL, tokenizer=TOKENIZER)
    for model in (folder, str(folder), (MODEL, TOKENIZER), pipeline):
        outputs = predict(model, TEXTS, labels=NAMES, batch_size=3)
        assert_right(outputs)
        assert (outputs.classes, label_names(outputs)) == (INTENTS, NAMES)


class Dictionaries(torch.utils.data.Dataset):
    """Like the datasets library's, it stores a label as a position, in another order than the model's."""

    features = {"label": SimpleNamespace(names=sorted(INTENTS))}

    def __init__(self, make):
        self.make = make

    def __len__(self):
        return len(TEXTS)

    def __getitem__(self, row):
        return {**self.make(TEXTS[row]), "label": torch.tensor(sorted(INTENTS).index(NAMES[row]))}


@pytest.mark.parametrize(
    "data",
    [
        (np.array(TEXTS), NAMES),
        (pd.Series(TEXTS, index=range(24, 0, -1)), NAMES),
        (pl.Series(TEXTS), [INTENTS.index(name) for name in NAMES]),
        {"text": TEXTS, "label": NAMES},
        pd.DataFrame({"question": TEXTS, "label": NAMES}),
        [{"text": text, "label": name, "source": "chat"} for text, name in zip(TEXTS, NAMES, strict=True)],
        list(zip(TEXTS, NAMES, strict=True)),
        Subset(Dictionaries(lambda text: {"text": text}), range(24)),
        (TOKENIZER(TEXTS), NAMES),
        (TOKENIZER(TEXTS, padding=True, return_tensors="pt"), NAMES),
        (TOKENIZER(TEXTS, padding=True, return_tensors="np")["input_ids"], NAMES),
        Dictionaries(lambda text: {"text": text}),
        Dictionaries(lambda text: {"text": text, **TOKENIZER(text)}),
    ],
    ids=lambda data: type(data[0] if isinstance(data, tuple) else data).__name__,
)
def test_every_form_of_data(data):
    outputs = predict((MODEL, TOKENIZER), data, batch_size=5)
    assert_right(outputs)
    assert label_names(outputs) == NAMES


def test_a_bare_model_gets_its_mask_and_asks_for_a_tokenizer():
    tokens = TOKENIZER(TEXTS, padding=True, return_tensors="pt")
    assert_right(predict(MODEL, tokens["input_ids"]))
    assert predict(MODEL, tokens).classes == INTENTS
    assert predict(MODEL, tokens["input_ids"], labels=np.arange(24) % 4).classes == tuple("0123")
    with pytest.raises(InputError, match=r"\(model, tokenizer\)"):
        predict(MODEL, TEXTS)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_table_keeps_its_ids_split_and_groups(folder, tmp_path, cli, suffix):
    roles, people = ["retain", "Forget", "test"] * 8, [f"p{row % 6}" for row in range(24)]
    ids = [f"{row:03}" for row in range(24)]
    frame = pl.DataFrame({"id": ids, "ask": TEXTS, "intent": NAMES, "who": people, "role": roles})
    getattr(frame, f"write_{suffix.replace('jsonl', 'ndjson')}")(table := tmp_path / f"t.{suffix}")
    flags = ["--label-column", "intent", "--group-column", "who", "--features"]
    done = cli("predict", folder, table, *flags, "-o", tmp_path / "o.npz")
    assert done.status == 0, done.err
    outputs = read_outputs(tmp_path / "o.npz")
    assert_right(outputs)
    assert (outputs.ids.tolist(), outputs.groups.tolist(), label_names(outputs)) == (ids, people, NAMES)
    assert outputs.split.tolist() == [role.lower() for role in roles]
    np.testing.assert_allclose(MODEL.classifier(torch.tensor(outputs.features)).detach(), EXPECTED, atol=1e-5)
    assert "--text-column" in cli("predict", folder, table, "-o", tmp_path / "o.npz").err


def test_a_first_text_is_not_taken_for_a_header(folder, tmp_path):
    (tmp_path / "t.txt").write_text("\n".join(TEXTS))
    with pytest.raises(InputError, match="first line"):
        predict(folder, tmp_path / "t.txt")
    (tmp_path / "t.txt").write_text("\n".join(["Text", *TEXTS]))
    assert_right(predict(folder, tmp_path / "t.txt"))


def test_the_swap_test_takes_texts():
    data = sentences(200)
    result = swap_test(lambda x, y: (MODEL, TOKENIZER), lambda model, retain, forget: model, data)
    assert result.verdict != "leak"


def test_pairs_and_long_texts():
    frame = pl.DataFrame({"premise": TEXTS, "claim": TEXTS[::-1]})
    outputs = predict((MODEL, TOKENIZER), frame, text_column=["premise", "claim"])
    cut = {"padding": True, "truncation": True, "max_length": 16}
    assert_right(outputs, own_logits(MODEL, TOKENIZER, TEXTS, TEXTS[::-1], **cut))
    long = sum(len(f"{a} {b}".split()) > 15 for a, b in frame.rows())
    assert outputs.warnings == (f"Texts that were cut to the model's 16 tokens: {long}.",)


@pytest.mark.parametrize("pad", [0, None])
def test_a_decoder_gives_what_it_gives_for_each_text_alone(pad):
    config = hf.GPT2Config(vocab_size=len(WORDS), n_embd=8, n_layer=1, n_head=2, pad_token_id=pad, **LABELS)
    model = hf.GPT2ForSequenceClassification(config).eval()
    left = tokenizer(padding_side="left", pad_token=None if pad is None else "[PAD]")
    assert_right(predict((model, left), TEXTS), np.concatenate([own_logits(model, left, t) for t in TEXTS]))


def test_images_of_any_size_go_through_the_models_processor(tmp_path):
    model, processor = vit()
    rng = np.random.default_rng(0)
    images = [Image.fromarray(rng.integers(0, 256, (9 + n, 12, 3), np.uint8)) for n in range(4)]
    images[1] = images[1].convert("L")
    for name, image in zip(sorted(INTENTS), images, strict=True):
        (tmp_path / "images" / name).mkdir(parents=True)
        image.save(tmp_path / "images" / name / "a.png")
    expected = own_logits(model, processor, [image.convert("RGB") for image in images])
    outputs = predict(saved(tmp_path / "model", model, processor), tmp_path / "images")
    assert_right(outputs, expected)
    assert label_names(outputs) == sorted(INTENTS)
    assert_right(predict((model, processor), [{"image": image, "label": 1} for image in images]), expected)
    assert_right(predict((model, processor), [(image, 1) for image in images]), expected)
    assert_right(predict((model, processor), np.array(images[0])[None]), expected[:1])
    with pytest.raises(InputError, match="its own preprocessing"):
        predict((model, processor), images, mean=0.5)
    with pytest.raises(InputError, match="holds images"):
        predict((MODEL, TOKENIZER), tmp_path / "images")


PIXELS = np.random.default_rng(0).integers(0, 256, (24, 9, 12, 3), np.uint8)
PREPARED = vit()[1](list(PIXELS), return_tensors="pt")["pixel_values"]
POSITIONS = [INTENTS.index(name) for name in NAMES]
ALPHABETICAL = sorted(INTENTS)


def image_folder(classes=ALPHABETICAL):
    """Like torchvision's with a transform: tensors, and labels that are positions among `classes`."""
    rows = Rows(PREPARED, [classes.index(name) for name in NAMES])
    rows.classes = [name.title() for name in classes]
    return rows


def renumbered(rows):
    rows.target_transform = lambda label: INTENTS.index(sorted(INTENTS)[label])
    rows.y = [*map(rows.target_transform, rows.y)]
    return rows


def wrapped(rows):
    outer = Rows(rows.x, rows.y)
    outer.dataset = rows
    return outer


HOLDERS = {
    "itself": lambda rows: rows,
    "loader": lambda rows: DataLoader(Subset(rows, range(24)), 5, shuffle=True),
    "joined": lambda rows: ConcatDataset([Subset(rows, range(10)), Subset(rows, range(10, 24))]),
    "wrapped": wrapped,
}


@pytest.mark.parametrize("held", [*HOLDERS.values(), renumbered], ids=[*HOLDERS, "renumbered"])
def test_a_datasets_classes_are_matched_by_name(held):
    data, pair = held(image_folder()), vit()
    for model in (pair, pair[0]):
        assert label_names(predict(model, data)) == NAMES
    assert label_names(predict(lambda x: x[:, 0, 0, :4], data, class_names=INTENTS)) == NAMES
    ours, expected = (unlearn(pair, "finetune", retain=each).model for each in (data, (PREPARED, POSITIONS)))
    assert identical(ours, expected)


@pytest.mark.parametrize("held", HOLDERS.values(), ids=HOLDERS)
def test_a_bare_model_is_not_trained_on_another_numbering(held):
    with pytest.raises(InputError, match="'Alarm' is class 0 in one set of rows, but class 2 in the model"):
        unlearn(vit()[0], "finetune", retain=held(image_folder()))


def test_a_datasets_classes_that_cannot_be_matched():
    rows = image_folder()
    with pytest.raises(InputError, match="parts number their classes differently"):
        predict(vit(), ConcatDataset([rows, image_folder(INTENTS)]))
    for names in (None, "0..3"):  # columns without the Dataset's names keep its positions
        outputs = predict(lambda x: x[:, 0, 0, :4], rows, class_names=names)
        assert (outputs.classes, outputs.labels.tolist()) == (tuple("0123"), rows.y)
    rows.classes = ["a", "b", "c", "d"]
    with pytest.raises(InputError, match="none of the labels"):
        predict(vit(), rows)


PLANES = torch.from_numpy(PIXELS).permute(0, 3, 1, 2)
IMAGES = [*map(Image.fromarray, PIXELS)]
MASK = Image.new("1", (12, 9))
IMAGE_FORMS = {
    "array": PLANES.numpy(),
    "tensor": PLANES,
    "tensors": list(PLANES),
    "dataset": Rows(PLANES, POSITIONS),
    "column": {"pixel_values": PLANES},
    "pixel_values": [{"pixel_values": image} for image in IMAGES],
    "mask first": [{"mask": MASK, "image": image} for image in IMAGES],
    "mask and array": [{"mask": MASK, "image": pixels} for pixels in PIXELS],
    "mask and floats": [{"mask": MASK, "image": pixels} for pixels in PREPARED],
}


@pytest.mark.parametrize("data", IMAGE_FORMS.values(), ids=IMAGE_FORMS)
def test_every_form_of_image(data):
    assert_right(predict(vit(), data), own_logits(*vit(), IMAGES))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([{"mask": MASK, "photo": IMAGES[0]}], "'mask', 'photo' all hold images"),
        ([Image.new("I;16", (8, 8), 40_000)], "more than 8 bits"),
        ([PREPARED[0], PLANES[0, :, :8, :8]], "others are not"),
        (PLANES[None], r"a row has shape \(24, 3, 9, 12\)"),
        (PLANES[:, :, :8, :8].long(), "images are torch.int64"),
    ],
)
def test_refused_images(data, message):
    with pytest.raises(InputError, match=message):
        predict(vit(), data)


def test_a_bare_model_is_not_trained_on_raw_pixels():
    with pytest.raises(InputError, match=r"images are torch\.uint8"):
        unlearn(vit()[0], "finetune", retain=Rows(PLANES[:, :, :8, :8], POSITIONS))


def test_a_palette_image_gives_its_colours():
    images, model = [image.convert("P") for image in IMAGES], torch.nn.Flatten()
    expected = predict(model, [image.convert("RGB") for image in images], values="logits")
    assert_right(predict(model, images, values="logits"), logits(expected))


def test_folders_that_count_from_one_get_advice_that_predict_can_follow(cli, tmp_path):
    for number in range(4):
        (folder := tmp_path / "images" / str(number + 1)).mkdir(parents=True)
        IMAGES[number].save(folder / "a.png")
    words = ["predict", saved(tmp_path / "model", *vit()), tmp_path / "images", "-o", tmp_path / "o.npz"]
    assert "give --class-names 1..4" in " ".join(cli(*words).err.split())
    assert cli(*words, "--class-names", "1..4").status == 0
    assert read_outputs(tmp_path / "o.npz").labels.tolist() == [0, 1, 2, 3]


def test_an_adapter_over_a_base_without_a_head(tmp_path):
    base = saved(tmp_path / "base", bert(hf.AutoModel, num_labels=2), TOKENIZER)
    lora = peft.LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False)
    model = hf.AutoModelForSequenceClassification.from_pretrained(base, **LABELS)
    model = peft.get_peft_model(model, lora).eval()
    expected = own_logits(model, TOKENIZER, TEXTS, padding=True)
    assert_right(predict((model, TOKENIZER), TEXTS), expected)
    outputs = predict(saved(tmp_path / "adapter", model), TEXTS, class_names=INTENTS, features=True)
    assert_right(outputs, expected)
    assert outputs.features.shape == (24, 16)
    assert predict(saved(tmp_path / "adapter", model.config), TEXTS).classes == INTENTS
    with pytest.raises(InputError, match=r"no weights for 'classifier.*random"):
        predict(base, TEXTS)


def test_a_regression_head_gives_losses():
    model, targets = bert(num_labels=1, problem_type="regression"), np.arange(24)
    errors = own_logits(model, TOKENIZER, TEXTS, padding=True)[:, 0] - targets
    np.testing.assert_allclose(predict((model, TOKENIZER), (TEXTS, targets)).loss, errors**2, rtol=1e-4)


def edit(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "pickle"),
        (lambda f: edit(f, transformers_weights="adapter_model.bin"), "pickle"),
        (
            lambda f: (f / "model.safetensors.index.json").write_text('{"weight_map": {"w": "w.bin"}}'),
            "pickle",
        ),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "cannot be opened"),
        (lambda f: edit(f, auto_map={"AutoModelForSequenceClassification": "own.Model"}), "never runs"),
        (lambda f: edit(f, problem_type="multi_label_classification"), "several labels"),
        (lambda f: [path.unlink() for path in f.glob("tok*")], "has no tokenizer"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
    ],
)
def test_refused_folders(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message):
        predict(folder, TEXTS)


def test_a_kernel_that_the_configuration_names_is_not_fetched(folder):
    edit(folder, attn_implementation="someone/kernel", _attn_implementation="someone/kernel")
    assert_right(predict(folder, TEXTS))


@pytest.mark.parametrize("name", ["modle", "model/typo", "./runs/model", "a/b/c"])
def test_a_mistyped_folder_is_not_sent_to_the_hub(folder, monkeypatch, name):
    monkeypatch.chdir(folder.parent)
    with pytest.raises(InputError, match="is no folder"):
        predict(name, TEXTS)
