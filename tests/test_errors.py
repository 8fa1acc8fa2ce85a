"""An error names a flag in the command, and an argument in Python."""

import numpy as np
import pytest

import vestige
from vestige import InputError


@pytest.mark.parametrize(
    ("message", "in_python"),
    [
        ("Name it with --label-column.", "Name it with label_column=."),
        ("Say which: --class-names 0..9 --dropped CLASS.", "Say which: class_names='0..9' dropped=CLASS."),
        (
            "Give --recipe epochs=3,lr=5e-5, or --no-chat.",
            "Give recipe=dict(epochs=3,lr=5e-5), or chat=False.",
        ),
        (
            "Use --id-column '' or --mean 0 (--values logits).",
            "Use id_column='' or mean=0 (values='logits').",
        ),
        (
            "a--b.csv: has 'x --y'. Run `vestige run --out x`.",
            "a--b.csv: has 'x --y'. Run `vestige run --out x`.",
        ),
    ],
)
def test_flags_read_as_arguments(message, in_python):
    assert str(InputError(message)) == in_python


def test_one_fault_in_both_places(cli, tmp_path):
    np.savez(path := tmp_path / "o.npz", logits=np.eye(3) - 2.5, labels=["cat", "dog", "fox"])
    assert "in order with --class-names." in cli("audit", path).err
    with pytest.raises(InputError, match=r"in order with class_names=\.$"):
        vestige.audit(path)
