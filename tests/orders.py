"""A small table of customers' orders, and models of it as users train them."""

import lightgbm
import numpy as np
import pandas as pd

FEATURES = ["age", "income", "plan"]
COLUMNS = {"label_column": "left", "group_column": "customer"}
FLAGS = ["--label-column", "left", "--group-column", "customer"]


def orders(people=120):
    random, owner = np.random.default_rng(0), np.repeat(np.arange(people), 3)
    age, income, habit = random.normal([45, 40, 0], [12, 10, 1.5], (people, 3))[owner].T
    plan = random.choice(["basic", "plus", "family"], people)[owner]
    left = (income - 40) / 10 + (plan == "plus") + habit + random.normal(size=len(owner)) > 0
    names = [f"c{number:03}@example.com" for number in owner]
    columns = {"age": age.round(1), "income": income.round(2), "plan": plan, "left": left.astype(int)}
    return pd.DataFrame({"customer": names, **columns})


TABLE = orders()
PEOPLE = list(TABLE["customer"].unique())


def without(people, table=TABLE):
    return table[~table["customer"].isin(people)]


def typed(table):
    return table[FEATURES].astype({"plan": "category"})


def boosted(table, **changes):
    settings = {"objective": "binary", "bagging_fraction": 0.8, "bagging_freq": 1, "seed": 3, "verbose": -1}
    settings |= {"num_threads": 1, "min_data_in_leaf": 5, "min_data_per_group": 5}
    return lightgbm.train(settings | changes, lightgbm.Dataset(typed(table), table["left"]), 8)
