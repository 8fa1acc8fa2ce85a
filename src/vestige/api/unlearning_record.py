"""What `vestige unlearn` leaves beside the new model: its audit, and a record of what was done."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vestige import __version__
from vestige.api.audit import audit
from vestige.api.results import Audit
from vestige.files import sha256, write_text
from vestige.outputs.evidence import Losses, Outputs, Source
from vestige.prediction.deletion import Deletion
from vestige.prediction.pretrained import is_pretrained
from vestige.unlearning.unlearn import Unlearned

FORMAT = 1
REPORT = Path("audit", "report.html")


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
    write_text(folder / "unlearning.json", json.dumps(record, indent=2, default=str) + "\n")


def _described(given: str | Path) -> dict[str, Any]:
    path = Path(given)
    if is_pretrained(given) and not path.is_dir():
        return {"name": given, "sha256": {}}  # on the hub, the owner is part of the name
    files = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
    return {"name": path.name, "sha256": {file.name: sha256(file) for file in files if file.is_file()}}
