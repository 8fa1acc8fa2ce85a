"""Studies on digits that run in a second or two."""

import json
from pathlib import Path
from unittest.mock import patch

import vestige

EXAMPLES = Path(__file__).parents[1] / "examples"
COMMON = {
    "seeds": [0],
    "data": {"name": "digits", "train_rows": 700},
    "network": {"name": "mlp", "width": 32},
    "training": {"epochs": 8, "batch_size": 64, "optimizer": "adam", "lr": 0.01},
}
TEXT = """\
seeds = [0]

[data]
name = "digits"
train_rows = 700

[network]
name = "mlp"
width = 32

[training]
epochs = 8
batch_size = 64
optimizer = "adam"
lr = 0.01

[classes]
single = ["3"]
references = 1

[methods.bias-shift]
shift = 25
"""


def class_study(methods, classes=None, **changes):
    return {
        **COMMON,
        "classes": {"single": ["3"], "references": 1, **(classes or {})},
        "methods": methods,
        **changes,
    }


def record_study(methods, records=None, **changes):
    return {**COMMON, "records": {"alpha": 0.3, **(records or {})}, "methods": methods, **changes}


def run_undrawn(study, out, **options):
    """Without the report's pictures, which take longer than a small study."""
    with patch("vestige.report.html.page", return_value=""):
        return vestige.run(study, out, workers=1, threads=1, **options)


def stored_jobs(store, file="weights.safetensors"):
    """The label of every stored job that made such a file, with the time when it was written."""
    manifests = (path.with_name("manifest.json") for path in Path(store).glob(f"entries/*/*/{file}"))
    return {
        (json.loads(path.read_text())["entry"]["facts"]["job"], path.stat().st_mtime_ns) for path in manifests
    }


def findings(out):
    """The results without their wall times."""
    result = json.loads(Path(out, "results.json").read_text())
    for cell in result["cells"]:
        for name in ("seconds", "relative_time"):
            cell["figures"].pop(name, None)
    return result["cells"], result["groups"]
