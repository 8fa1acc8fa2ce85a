"""Erase one customer from a model of a made-up shop's orders, and prove it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from skops.io import dump

from vestige.api.results import Receipt
from vestige.api.unlearn import unlearn
from vestige.api.verify import verify
from vestige.files import replacing, write_text

CUSTOMER = "c007@example.com"


def _orders() -> pl.DataFrame:
    random, owner = np.random.default_rng(0), np.repeat(np.arange(1000), 4)
    age, income, habit = random.normal([45, 40, 0], [12, 10, 1], (1000, 3))[owner].T
    left = (income - 40) / 10 + habit + random.normal(size=len(owner)) > 0
    names = [f"c{number:03}@example.com" for number in owner]
    return pl.DataFrame(
        {"customer": names, "age": age.round(1), "income": income.round(2), "label": left.astype(int)}
    )


def receipts(folder: Path) -> Iterator[tuple[str, Receipt]]:
    """Leave the orders, their model and the request in `folder`. Verify before and after the erasure."""
    orders = _orders()
    old = HistGradientBoostingClassifier(max_iter=20, random_state=0)
    old.fit(orders["age", "income"], orders["label"])
    write_text(folder / "orders.csv", orders.write_csv())
    write_text(folder / "request.txt", f"{CUSTOMER}\n")
    with replacing(folder / "churn.skops") as path:
        dump(old, path)
    yield "before the erasure", verify(old, orders, forget_ids=[CUSTOMER], group_column="customer")
    new = unlearn(old, data=orders, forget_ids=[CUSTOMER], group_column="customer")
    yield "after the erasure", verify(new, orders.filter(pl.col("customer") != CUSTOMER))
