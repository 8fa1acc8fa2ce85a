"""python -m experiments.forgetting run|judge: train the models and save their outputs, or audit those."""

import argparse
from pathlib import Path

from .judge import judge

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("step", choices=["run", "judge"])
parser.add_argument("--data", type=Path, help="holds images/{mnist,cifar10-subset}.npz and text/clinc150.csv")
parser.add_argument("--out", type=Path, default=Path("forgetting"), help="where the models' outputs are kept")
given = parser.parse_args()
if given.step == "judge":
    judge(given.out)
elif given.data is None:
    parser.error("run needs --data")
else:
    from .lira import lira
    from .run import run

    run(given.data, given.out)
    lira(given.data, given.out)
