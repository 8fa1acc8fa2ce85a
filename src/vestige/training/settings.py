"""Frozen dataclasses of settings that check their own values against their annotations."""

import dataclasses
import functools
from typing import Annotated, Any, get_type_hints

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from vestige.errors import InputError

Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Chance = Annotated[float, Field(gt=0, lt=1)]
Momentum = Annotated[float, Field(ge=0, lt=1)]


@functools.cache
def _adapters(kind: type) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(kind, include_extras=True)
    config = ConfigDict(arbitrary_types_allowed=True)
    one_of: Any = tuple
    # Wrapped in a tuple, since Pydantic takes no configuration for a bare dataclass.
    return {
        field.name: TypeAdapter(one_of[hints[field.name]], config=config)
        for field in dataclasses.fields(kind)
    }


def checked_value(kind: type, name: str, value: object) -> Any:
    """The value as the field's type (1 becomes 1.0, a list a tuple), or an error that names the setting."""
    if isinstance(value, np.generic):
        value = value.item()
    refusal = f"{kind.__name__}: {name} cannot be {value!r}"
    try:
        (converted,) = _adapters(kind)[name].validate_python((value,))
    except ValidationError as error:
        raise InputError(f"{refusal}. {error.errors()[0]['msg']}.") from None
    if isinstance(value, bool) and not isinstance(converted, bool):
        raise InputError(f"{refusal}. Input should be a number.")
    return converted


@dataclasses.dataclass(frozen=True)
class Checked:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = checked_value(type(self), field.name, getattr(self, field.name))
            object.__setattr__(self, field.name, value)
