"""Audit the saved outputs, and print the manual's tables. No model is run."""

import json

import numpy as np
import polars as pl

import vestige

REFERENCES = [f"reference-{number}" for number in (1, 2, 3)]


def judge(out):
    rows = pl.DataFrame(
        [row for path in sorted(out.glob("*/measures.json")) for row in _judged(path)],
        infer_schema_length=None,
    )
    rows.write_csv(out / "settings.csv")
    verdict, change = pl.col("verdict"), pl.col("accuracy")
    figures = {
        "Settings": pl.len(),
        "Cleared": (verdict == "no-leak-found").sum(),
        "Leak": (verdict == "leak").sum(),
        "Time, median": pl.median("time").round(2),
        "Time, most": pl.max("time").round(2),
        "Accuracy, mean": change.mean().round(1),
        "Accuracy, worst": change.min().round(1),
        "Within 2 points": (change >= -2).sum(),
    }
    excesses = {name: pl.mean(name).round(1) for name in ("relearning", "first", "second", "third")}
    style = {"tbl_formatting": "ASCII_MARKDOWN", "tbl_hide_column_data_types": True, "tbl_width_chars": 200}
    with pl.Config(**style, tbl_rows=-1, tbl_cols=-1):
        print(rows.group_by("model").agg(**figures).sort("model"))
        print(rows.group_by("network", "model").agg(**figures).sort("network", "model"))
        print(rows.group_by("network", "model").agg(**excesses).sort("network", "model"))
    for method, areas in json.loads((out / "lira.json").read_text()).items():
        print(f"U-LiRA on {method}: AUROC {np.mean(areas):.3f}, deviation {np.std(areas, ddof=1):.3f}")


def _judged(path):
    """A row for each model. All but the time are points above the references' mean."""
    folder, measures = path.parent, json.loads(path.read_text())
    network, *_, forgotten = folder.name.split("-")
    figures = {}
    for name, own in measures.items():
        with np.load(folder / f"{name}.npz") as saved:
            right = (saved["logits"].argmax(1) == saved["labels"])[saved["labels"] != int(forgotten)]
        probes = dict(zip(("first", "second", "third"), own["probes"], strict=False))
        figures[name] = {"accuracy": right.mean(), "relearning": np.mean(own["relearning"]), **probes}
    usual = {key: np.mean([figures[name][key] for name in REFERENCES]) for key in figures["original"]}
    seconds = np.mean([measures[name]["seconds"] for name in REFERENCES])
    for name in (name for name in measures if name not in REFERENCES):
        result = vestige.audit(
            folder / f"{name}.npz",
            forgotten=[int(forgotten)],
            references=[folder / f"{each}.npz" for each in REFERENCES],
            original=folder / "original.npz",
        )
        yield {
            "setting": folder.name,
            "network": network,
            "model": name,
            "verdict": result.verdict,
            "code": result.code,
            "time": measures[name]["seconds"] / seconds,
            "third": None,
            **{key: 100 * (value - usual[key]) for key, value in figures[name].items()},
        }
