"""The tokens that fine-tuning adds to a base: more embeddings, and one for padding."""

from vestige.models.hugging_face.files import Config, Module, Preprocessor
from vestige.training.calling import pad_token_id

_SPECIAL_TOKENS = ("pad_token_id", "bos_token_id", "eos_token_id")


def vocabulary_size(config: Config) -> int | None:
    return getattr(config.get_text_config(), "vocab_size", None)


def take_tokens(model: Module, size: int | None, tuned_config: Config) -> None:
    """Do to a base what was done before its fine-tuning: resize its embeddings, and name special tokens."""
    if size is not None and size != (known := vocabulary_size(model.config)):
        model.resize_token_embeddings(size, mean_resizing=False)
        for table in filter(None, (model.get_input_embeddings(), model.get_output_embeddings())):
            for rows in table.parameters():  # as Transformers starts new tokens, but without its noise
                rows.data[known:] = rows.data[:known].mean(0)
    for name in _SPECIAL_TOKENS:
        if (token := getattr(tuned_config.get_text_config(), name, None)) is not None:
            setattr(model.config.get_text_config(), name, token)


def give_padding(model: Module, tokenizer: Preprocessor, *, whole: bool = False) -> None:
    """A decoder that classifies finds a text's end by its padding token, which its base seldom has.

    A `whole` fine-tuned model that names none was run without one, so it gets none that ends its texts.
    """
    if tokenizer is None or model.main_input_name != "input_ids" or model.can_generate():
        return
    known = (pad_token_id(model), tokenizer.pad_token_id, tokenizer.eos_token_id)
    pad = next((token for token in known if token is not None), None)
    if pad is None or (whole and known[0] is None and pad in tokenizer("")["input_ids"][-1:]):
        return
    model.config.get_text_config().pad_token_id = pad
    if tokenizer.pad_token is None:
        tokenizer.pad_token_id = pad
