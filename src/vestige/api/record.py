"""`unlearning.json`: what was done to make the model beside it. It holds no id, and can be passed on."""

import json
import os
import platform
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, JsonValue, ValidationError

from vestige.data.ledger import Ledger
from vestige.errors import InputError
from vestige.files import PathLike, sha256, write_text
from vestige.results.base import Verdict

RECORD_FILE = "unlearning.json"
_FORMAT = 2
_LIBRARIES = ("numpy", "sklearn", "lightgbm", "xgboost", "torch", "transformers", "peft")


class Input(BaseModel):
    """An input by its name and the hashes of its files, without the user's folders."""

    name: str
    sha256: dict[str, str] = {}

    @classmethod
    def of(cls, given: PathLike) -> "Input":
        path = Path(given)
        if not path.exists():
            return cls(name=path.name if ":" in path.name else os.fspath(given))  # a hub name has its owner
        files = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
        return cls(name=path.resolve().name, sha256={file.name: sha256(file) for file in files})


class LedgerMark(BaseModel):
    """How far the ledger went when the model was made."""

    requests: int
    head: str

    @classmethod
    def of(cls, ledger: Ledger) -> "LedgerMark | None":
        return cls(requests=len(ledger), head=ledger.head) if len(ledger) else None

    @classmethod
    def parse(cls, text: str | None) -> "LedgerMark | None":
        found = re.fullmatch(r"([1-9][0-9]{0,8})-([0-9a-f]+)", text or "")
        return found and cls(requests=int(found[1]), head=found[2])

    def __str__(self) -> str:
        return f"{self.requests}-{self.head}"


class Record(BaseModel):
    """Format 1 has no `options`, `ledger`, `environment` or `earlier`."""

    format: int = _FORMAT
    version: str
    date: str
    inputs: dict[str, Input]
    forgotten: list[str]
    """Every class that was forgotten, by this request or an earlier one."""
    rows: dict[str, int]
    method: str
    settings: dict[str, JsonValue]
    seed: int
    changed: bool
    recipe: dict[str, JsonValue] | None = None
    options: dict[str, JsonValue] = {}
    """How the rows were read and prepared, and the base. Later commands on the model take these over."""
    environment: dict[str, str] = {}
    ledger: LedgerMark | None = None
    earlier: list[dict[str, JsonValue]] = []
    """What the records of the models before it said, the oldest first."""
    seconds: float = 0
    notes: list[str] = []
    verdict: Verdict | None = None
    written: dict[str, str] = {}

    @classmethod
    def beside(cls, folder: Path | None) -> "Record | None":
        if folder is None or not (path := folder / RECORD_FILE).is_file():
            return None
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] > _FORMAT:
                raise InputError(f"{path}: has format {fields['format']}, which needs a newer Vestige.")
            return cls.model_validate(fields)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, ValidationError) as error:
            raise InputError(f"{path}: is not a record that vestige unlearn wrote.") from error

    def write(self, folder: Path) -> None:
        """Beside the model's files, whose hashes it takes."""
        files = sorted(folder.glob("*.safetensors")) or sorted(folder.iterdir())
        record = self.model_copy(update={"written": {file.name: sha256(file) for file in files}})
        write_text(folder / RECORD_FILE, record.model_dump_json(indent=2) + "\n")

    def history(self) -> list[dict[str, JsonValue]]:
        """For the next model's record. Format 1 held the hash of the id list, which gives a lone id away."""
        left_out: dict[str, set[str] | bool] = {"earlier": True, "inputs": {"forget_ids"}}
        return [*self.earlier, self.model_dump(mode="json", exclude=left_out)]


def environment() -> dict[str, str]:
    """What else a replay depends on."""
    found = {name: str(module.__version__) for name in _LIBRARIES if (module := sys.modules.get(name))}
    if torch := sys.modules.get("torch"):
        found["threads"] = str(torch.get_num_threads())
    return found | {"processor": platform.machine()}


def as_json(values: Mapping[str, object]) -> dict[str, JsonValue]:
    def plain(value: object) -> object:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    converted: dict[str, JsonValue] = json.loads(json.dumps(values, default=plain))
    return converted
