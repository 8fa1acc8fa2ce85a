"""What a user can say about how to read a file. Each setting overrides a guess."""

from dataclasses import dataclass
from typing import Literal

Values = Literal["logits", "log-probabilities", "probabilities", "percentages"]


@dataclass(frozen=True)
class Options:
    """The arguments of `read_outputs`, which documents them, once checked."""

    values: Values | None = None
    losses: bool = False  # said with --values
    class_names: tuple[str, ...] | None = None
    dropped: tuple[str, ...] = ()
    one_based: bool = False
    columns: tuple[str, ...] = ()
    id_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    group_column: str | None = None
    header: bool | None = None
    sheet: str | None = None
    # The settings above whose column or sheet must exist. One command line serves several files.
    required: frozenset[str] = frozenset()


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")
