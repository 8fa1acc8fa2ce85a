"""Saving a Hugging Face model in the form in which it came."""

import shutil
from pathlib import Path

from vestige.models.hugging_face.adapters import embedding_rows, tensor_shapes
from vestige.models.hugging_face.files import ADAPTER_FILE, Module, Pretrained, quiet, without_wrapper

# Only these are carried over: other files beside a model, such as a trainer's, may hold its data.
_COMPANIONS = ("*processor_config.json", "chat_template.json", "generation_config.json", "*.model")
_HALF_PRECISION = 2**-8  # a base may have been opened in bfloat16


def save_pretrained(source: Pretrained, folder: Path) -> None:
    """Write the model, or only the adapter where it has one, with its preprocessor."""
    with quiet():
        if without_wrapper(source.model) is source.model:
            _save_model(source.model, folder)
        else:
            _save_adapter(source, folder)
        if source.preprocessor is not None:
            source.preprocessor.save_pretrained(folder)
    for pattern in _COMPANIONS:
        for path in source.folder.glob(pattern) if source.folder else ():
            if not (folder / path.name).exists():
                shutil.copyfile(path, folder / path.name)


def _save_model(model: Module, folder: Path) -> None:
    """Transformers opens generation settings that it refuses to save, so they are written apart."""
    if not model.can_generate():
        model.save_pretrained(folder)
        return
    settings, model.generation_config = model.generation_config, type(model.generation_config)()
    try:
        model.save_pretrained(folder)
    finally:
        model.generation_config = settings
    settings.to_json_file(folder / "generation_config.json", keys_to_pop=["compile_config"])


def _save_adapter(source: Pretrained, folder: Path) -> None:
    """The active one, with all that its old folder held."""
    model, old, name = source.model, source.folder, source.model.active_adapter
    held = tensor_shapes(old) if old is not None and (old / ADAPTER_FILE).is_file() else {}
    frozen_embeddings = embedding_rows(model.get_base_model(), held) is not None and not hasattr(
        model.get_input_embeddings(), "modules_to_save"
    )
    model.save_pretrained(folder, selected_adapters=[name], save_embedding_layers=frozen_embeddings or "auto")
    if (folder / name).is_dir():  # where PEFT puts any adapter but "default"
        for path in list((folder / name).iterdir()):
            path.rename(folder / path.name)
        (folder / name).rmdir()
    if old is not None and (old / "config.json").is_file():
        model.config.save_pretrained(folder)  # it holds the classes' names


def changed_in_base(model: Module, reopened: Module) -> str | None:
    """A tensor under an adapter that is no longer that of the base which it names."""
    if without_wrapper(model) is model:
        return None
    ours = model.get_base_model().state_dict()
    for name, theirs in reopened.get_base_model().state_dict().items():
        if name in ours and theirs.is_floating_point() and ".original_module." not in name:  # never run
            here = ours[name].to(theirs)
            if here.shape != theirs.shape or not here.allclose(theirs, rtol=_HALF_PRECISION, atol=1e-5):
                return str(name)
    return None
