"""What `vestige unlearn` leaves beside the new model: its audit, and a record of what was done."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vestige import __version__
from vestige.api.audit import audit
from vestige.api.results import Audit
from vestige.errors import InputError
from vestige.evidence.outputs import Losses, Outputs, Source
from vestige.files import sha256, write_text
from vestige.prediction.deletion import Deletion
from vestige.prediction.pretrained import is_pretrained
from vestige.tables.messages import some
from vestige.unlearning.unlearn import Unlearned

FORMAT = 1
REPORT = Path("audit", "report.html")
_RECORD = "unlearning.json"


def write_audit(
    after: Outputs | Losses, before: Outputs | Losses, classes: tuple[str, ...], folder: Path
) -> Audit:
    place, saved = folder / REPORT.parent, []
    for name, outputs in (("unlearned.npz", after), ("original.npz", before)):
        outputs.save(place / name)
        saved.append(replace(outputs, source=Source(name, sha256(place / name))))
    result = audit(saved[0], original=saved[1], forgotten=classes or None)
    result.save(place / "result.json")
    result.report(folder / REPORT)
    return result


def write_record(
    folder: Path, deletion: Deletion, result: Unlearned, inputs: dict[str, str | Path | None], **facts: Any
) -> None:
    """Inputs are known by their names and hashes. The record holds no id, and no folder of the user's."""
    record = {
        "format": FORMAT,
        "version": __version__,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "inputs": {role: _described(path) for role, path in inputs.items() if path is not None},
        "forgotten": list(deletion.classes),
        "rows": {"forget": len(deletion.forget), "retain": len(deletion.retain)},
        **{name: getattr(result, name) for name in ("method", "settings", "seed", "changed")},
        **facts,
        "written": _described(folder)["sha256"],
    }
    write_text(folder / _RECORD, json.dumps(record, indent=2, default=str) + "\n")


def check_earlier_request(model: str | Path, deletion: Deletion) -> list[str]:
    """Refuse to teach a model again what its own record says it forgot, or warn where that cannot be told."""
    path = Path(model)
    saved = (path.parent if path.is_file() else path) / _RECORD
    if not saved.is_file():
        return []
    try:
        record = json.loads(saved.read_bytes())
        classes, rows = set(record["forgotten"]), int(record["rows"]["forget"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{saved}: is not a record that vestige unlearn wrote.") from error
    if not classes:
        return [
            f"This model forgot {rows:,} rows earlier, and its record holds no ids. Unless they are listed "
            "again, marked forget or gone from the data, they are trained on again."
        ]
    retained = {deletion.retain.class_names[label] for label in set(deletion.retain.labels.tolist())}
    if back := sorted(classes & retained):
        raise InputError(
            f"this model forgot {some(back)} earlier, and would learn it again from the data. Name it with "
            "--forgotten too, or take its rows out."
        )
    return []


def _described(given: str | Path) -> dict[str, Any]:
    path = Path(given)
    if is_pretrained(given) and not path.is_dir():
        return {"name": given, "sha256": {}}  # on the hub, the owner is part of the name
    files = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
    return {"name": path.name, "sha256": {file.name: sha256(file) for file in files if file.is_file()}}
