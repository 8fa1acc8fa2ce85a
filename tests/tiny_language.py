"""Tiny causal models with random weights, a tokenizer made here, and facts that they can learn."""

import numpy as np
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

WORDS = ["<unk>", "<s>", "</s>", "<user>", "<bot>", *(f"▁w{n}" for n in range(60)), "▁"]
TEMPLATE = (
    "<s>{% for m in messages %}{{ '<user>' if m.role == 'user' else '<bot>' }} {{ m.content }}</s>"
    "{% endfor %}{% if add_generation_prompt %}<bot> {% endif %}"
)


def tokenizer(bos=False, **settings):
    """A word's token holds the space before it, as in real ones. There is no padding token."""
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>"))
    core.add_special_tokens(WORDS[:5])
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    if bos:
        core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="</s>", **settings)


def causal(shape="gpt2", seed=0, width=16, spread=0.3):
    torch.manual_seed(seed)
    sizes = {"hidden_size": width, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"vocab_size": len(WORDS), "max_position_embeddings": 32, "initializer_range": spread}
    wide = {"intermediate_size": 2 * width, "num_key_value_heads": 1}
    own = {"gpt2": {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}, "llama": wide}
    own["gemma2"] = wide | {"head_dim": 8, "final_logit_softcapping": 2.0}
    config = hf.AutoConfig.for_model(shape, **sizes, **own[shape], bos_token_id=1, eos_token_id=2)
    return hf.AutoModelForCausalLM.from_config(config).eval()


def pairs(count, seed=0, longest=6):
    """Random prompts and answers of 2 to `longest` words."""
    rng = np.random.default_rng(seed)

    def words():
        return " ".join(f"w{n}" for n in rng.integers(60, size=rng.integers(2, longest + 1)))

    return [(words(), words()) for _ in range(count)]


def slow_log_probs(model, ids):
    """(tokens − 1, vocabulary) for one row alone, with no padding and no mask."""
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0, :-1].double().log_softmax(1).numpy()


def slow_losses(model, words, prompt, answer):
    ids = words(f"{prompt} {answer}")["input_ids"]
    losses = -slow_log_probs(model, ids)[np.arange(len(ids) - 1), ids[1:]]
    return losses[-len(answer.split()) :]
