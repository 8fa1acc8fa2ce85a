"""The models' outputs that an audit is given, and what its result says of them."""

import glob
import os
import re
from collections.abc import Iterator, Sequence, Set, ValuesView
from datetime import date
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from vestige import __version__
from vestige.audits.records.scores import AnyOutputs
from vestige.errors import InputError
from vestige.results.base import InputFile, Provenance

Inputs = Sequence[tuple[str, AnyOutputs]]
"""Each with its role, such as "reference"."""


def reference_list(references: object) -> list[object]:
    """One reference may be given bare, even as nested lists. Several may come from an iterator or a glob."""
    if references is None:
        return []
    if isinstance(references, str) and re.search(r"[*?[]", references) and not Path(references).exists():
        references = glob.iglob(references)  # noqa: PTH207 (Path.glob takes no absolute pattern)
    if isinstance(references, Iterator | Set | ValuesView):
        references = list(references)
        if not references:
            raise InputError("references: the pattern or iterator gave none. Check it, or leave it out.")
        if all(isinstance(each, str | os.PathLike) for each in references):
            return sorted(references, key=os.fspath)
    if not isinstance(references, list | tuple):
        return [references]
    is_matrix = references and isinstance(references[0], list | tuple) and np.ndim(references[0]) == 1
    return [references] if is_matrix else list(references)


def provenance_of(inputs: Inputs, settings: dict[str, JsonValue], seed: int, *more: InputFile) -> Provenance:
    files = [*(InputFile(role=role, **vars(read.source)) for role, read in inputs), *more]
    return Provenance(version=__version__, date=date.today(), inputs=files, settings=settings, seed=seed)


def warnings_of(inputs: Inputs) -> list[str]:
    """Each once. One that the first input lacks comes after the names of all that have it."""
    first = inputs[0][1].warnings
    names: dict[str, list[str]] = {}
    for _, other in inputs[1:]:
        for warning in other.warnings:
            if warning not in first:
                names.setdefault(warning, []).append(other.source.name)
    return [*first, *(f"{', '.join(own)}: {warning}" for warning, own in names.items())]
