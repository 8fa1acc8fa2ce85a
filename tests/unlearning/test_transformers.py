"""Hugging Face models, as tiny random ones, and classes by name."""

import copy
import functools

import numpy as np
import pytest
import torch
from tiny_models import Rows, digits, identical, task, whole

from vestige import InputError, Recipe, unlearn
from vestige.methods import Data, fit, forward, train
from vestige.training.data import as_data
from vestige.training.devices import seeded
from vestige.training.frozen import LowerPart
from vestige.training.head import features
from vestige.training.inference import accuracy

transformers = pytest.importorskip("transformers")

NAMES = ["pay", "close", "greet"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
LABELS = np.arange(60) % 3
TOKENS = [[1, *[5] * (row % 4), 2 + row % 3] for row in range(60)]


def bert():
    config = transformers.BertConfig(
        vocab_size=6,
        id2label=dict(enumerate(NAMES)),
        initializer_range=0.2,
        max_position_embeddings=8,
        **SIZES,
    )
    return transformers.BertForSequenceClassification(config)


def vit():
    config = transformers.ViTConfig(image_size=8, patch_size=4, num_channels=1, num_labels=5, **SIZES)
    return transformers.ViTForImageClassification(config)


def texts(chosen):
    rows = np.flatnonzero(chosen)
    tokens = [TOKENS[row] for row in rows]
    encoding = transformers.BatchEncoding(
        {"input_ids": tokens, "attention_mask": [[1] * len(each) for each in tokens]}
    )
    return encoding, [NAMES[label] for label in LABELS[rows]]


SETS = {"retain": texts(LABELS != 1), "forget": texts(LABELS == 1)}


@functools.cache
def intents():
    recipe = Recipe(epochs=6, lr=0.01, batch_size=20, optimizer="adamw")
    return train(bert, as_data(texts(LABELS >= 0), NAMES), recipe)


def test_a_text_classifier_forgets_a_class_by_name_with_no_search():
    forget, retain = (as_data(SETS[name], NAMES) for name in ("forget", "retain"))
    assert accuracy(unlearn(intents(), "random-labels", **SETS, classes="close").model, forget) == 1
    model = unlearn(intents(), "random-labels", **SETS, classes="close", stop=True).model
    assert (accuracy(model, forget), accuracy(model, retain)) == (0, 1)
    assert isinstance(model, transformers.BertForSequenceClassification)


def test_the_default_rebuilds_a_text_classifier_from_its_pretrained_base():
    tuned = copy.deepcopy(intents())
    fit(tuned, texts(LABELS >= 0), Recipe(epochs=1, lr=1e-3, optimizer="adamw"))
    result = unlearn(tuned, **SETS, classes="close", factory=lambda: copy.deepcopy(intents()))
    assert identical(result.model.bert.embeddings, intents().bert.embeddings)
    assert not identical(result.model.bert.encoder.layer[1], intents().bert.encoder.layer[1])


def test_a_lora_adapter_is_rebuilt_from_nothing_and_its_base_is_left_alone():
    peft, results = pytest.importorskip("peft"), []
    for rows in (LABELS >= 0, LABELS != 1):
        adapter = peft.LoraConfig(
            task_type="SEQ_CLS", r=2, target_modules=["word_embeddings", "query", "value"]
        )
        with seeded(0):
            model = peft.get_peft_model(copy.deepcopy(intents()), adapter)
        fit(model, texts(rows), Recipe(epochs=2, lr=0.01, optimizer="adamw"))
        results.append(unlearn(model, **SETS, classes="close").model)
    assert identical(*results)
    frozen = {name: each for name, each in model.named_parameters() if not each.requires_grad}
    assert all(torch.equal(results[1].get_parameter(name), each) for name, each in frozen.items())


def test_bare_tokens_run_with_their_attention_mask():
    model, padded = intents(), torch.tensor([[1, 2, 0, 0], [1, 5, 5, 3]])
    alone = model(torch.tensor([[1, 2]])).logits[0]
    assert not torch.allclose(model(padded).logits[0], alone, atol=1e-4)
    for x in (padded, {"input_ids": padded}):
        torch.testing.assert_close(forward(model, x)[0], alone)
    model = bert()
    model.config.pad_token_id = None
    with pytest.raises(InputError, match="attention_mask"):
        forward(model, padded)


def test_a_decoders_features_are_its_last_tokens_and_its_lower_layers_can_be_replayed():
    config = transformers.LlamaConfig(vocab_size=6, pad_token_id=0, num_labels=3, **SIZES)
    model, data = transformers.LlamaForSequenceClassification(config).eval(), as_data(SETS["forget"], NAMES)
    alone = [
        model.model(torch.tensor([row])).last_hidden_state[0, -1] for row in SETS["forget"][0]["input_ids"]
    ]
    torch.testing.assert_close(features(model, data), torch.stack(alone))
    first, second = model.model.layers
    assert LowerPart(model, [second.self_attn.q_proj], whole(data).x).modules[-1] is first


def images():
    x, y, _ = whole(digits().subset(range(40)))
    rows = Data.from_arrays({"pixel_values": x}, y)
    return {"retain": rows.subset(y != 3), "forget": rows.subset(y == 3), "classes": 3}


def test_sparse_prunes_a_vits_blocks_and_names_what_it_left():
    result = unlearn(vit(), "sparse", **images(), settings={"sparsity": 0.5, "epochs": 1})
    pruned = {name for name, each in result.model.named_parameters() if each.ndim > 1 and not each.all()}
    assert len(pruned) == 1 + 2 * 6 and "classifier.weight" not in pruned
    assert (
        "left out 96 weights in vit.embeddings.cls_token, vit.embeddings.position_embeddings."
        in result.notes[0]
    )


def test_sparse_prunes_pytorchs_own_attention():
    attention = task("transformer").run("sparse", settings={"epochs": 1}).model.block.self_attn
    assert not attention.in_proj_weight.all() and not attention.out_proj.weight.all()


def test_unsc_moves_every_matrix_or_names_it():
    given = task("transformer")
    result = given.run("unsc")
    for (name, after), before in zip(result.model.named_parameters(), given.model.parameters(), strict=True):
        assert after.ndim == 1 or torch.equal(before, after) == (name in result.notes[0])


def test_boundary_shrink_perturbs_the_images_of_a_dictionary():
    model, sets = vit(), images()
    x, y, _ = whole(sets["forget"])
    plain = unlearn(model, "boundary-shrink", forget=(x["pixel_values"], y), classes=3)
    assert identical(unlearn(model, "boundary-shrink", **sets).model, plain.model)


def named(data, names):
    rows = Rows(*whole(data)[:2])
    rows.classes = names
    return rows


def test_classes_may_be_named_by_the_data():
    given, names = task("mlp"), ["zero", "one", "two", "three", "four"]
    expected = given.run("bias-shift").model
    in_words = Data.from_arrays(whole(given.forget).x, ["three"] * len(given.forget), class_names=names)
    for forget in (in_words, named(given.forget, names)):
        assert identical(given.run("bias-shift", forget=forget, classes=["three"]).model, expected)
    with pytest.raises(InputError, match="neither the model nor the data names"):
        given.run("bias-shift", classes="three")


def test_a_wrong_name_or_another_numbering_is_refused():
    with pytest.raises(InputError, match="Did you mean 'close'"):
        unlearn(intents(), "bias-shift", **SETS, classes="clsoe")
    with pytest.raises(InputError, match="'close' is class 0 in one set of rows, but class 1 in the model"):
        unlearn(
            intents(),
            "bias-shift",
            forget=Data.from_arrays(*SETS["forget"], class_names=sorted(NAMES)),
            classes=0,
        )
