"""Tiny Hugging Face models with random weights, and sentences that they can learn."""

import numpy as np
import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, processors

INTENTS = ("weather", "close_account", "alarm", "music")  # not in sorted order
TOPICS = ("rain sun wind snow", "close end quit cancel", "wake ring morning clock", "song play band album")
FILLERS = ["please", "my", "the", "now", "a", "can", "you", "for"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", *FILLERS, *" ".join(TOPICS).split()]
LABELS = {"id2label": dict(enumerate(INTENTS)), "label2id": {name: n for n, name in enumerate(INTENTS)}}
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}


def sentences(count, seed=0):
    """Texts of 2 to 9 words, and their intents."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % len(INTENTS)
    words = [[*rng.choice(TOPICS[n].split(), 2), *rng.choice(FILLERS, rng.integers(8))] for n in labels]
    return [" ".join(rng.permutation(each)) for each in words], [INTENTS[n] for n in labels]


def tokenizer(**settings):
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing("[CLS] $A", "[CLS] $A $B:1", [("[CLS]", 2)])
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, **{"pad_token": "[PAD]"} | settings)


def bert(auto=hf.AutoModelForSequenceClassification, seed=0, **settings):
    torch.manual_seed(seed)
    sizes = SIZES | {"vocab_size": len(WORDS), "max_position_embeddings": 16, "initializer_range": 0.3}
    return auto.from_config(hf.BertConfig(**sizes | (settings or LABELS))).eval()


def vit():
    torch.manual_seed(0)
    config = hf.ViTConfig(**SIZES, **LABELS, image_size=8, patch_size=4, initializer_range=0.3)
    processor = hf.ViTImageProcessorPil(size={"height": 8, "width": 8}, image_mean=[0.3, 0.5, 0.6])
    return hf.ViTForImageClassification(config).eval(), processor


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


def own_logits(model, preprocessor, *inputs, **options):
    with torch.no_grad():
        return model(**preprocessor(*inputs, return_tensors="pt", **options)).logits.numpy()


def logits(outputs):
    return outputs.log_probs + outputs.log_normaliser[:, None]
