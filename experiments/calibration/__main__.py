"""Builds the models, fits the limits of the verdict on classes, and reports its error rates.

    python -m experiments.calibration FOLDER [--data DIR]

Each family is judged with limits that were fitted on the other families alone. The limits that are printed
first were fitted on all of them, and belong in src/vestige/audits/class_limits.py.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from vestige.audits.calibration import CALIBRATION
from vestige.audits.classes.decision import decide
from vestige.audits.ruling import Ruling

from .audits import GIVEN, KINDS, Case, cases_of
from .fitting import MEASURES, Audited, fit


def calibrate(cases: Sequence[Case]) -> list[tuple[Case, Ruling]]:
    honest = [(case.family, _audited(case)) for case in cases if case.is_honest]
    limits = fit([audit for _, audit in honest]).classes
    print(*(f"{name}: {limits.of(name)}" for name in MEASURES), sep="\n")
    without = {
        left_out: fit([audit for family, audit in honest if family != left_out])
        for left_out in {case.family for case in cases}
    }
    return [(case, decide(case.evidence, without[case.family]).ruling) for case in cases]


def _audited(case: Case) -> Audited:
    tests = decide(case.evidence, CALIBRATION).tests
    return Audited(tests, bool(case.evidence.references), case.kind == "retrained")


def report(judged: Sequence[tuple[Case, Ruling]]) -> None:
    _table("Given", GIVEN, [(case.given, case.kind, ruling) for case, ruling in judged])
    for given in ("original", "both"):
        found = [(case.family, case.kind, ruling) for case, ruling in judged if case.given == given]
        _table(f"Family, given {given}", sorted({family for family, _, _ in found}), found)
    print("\nHonest models that were accused:")
    wrong = defaultdict(list)
    for case, ruling in judged:
        if case.is_honest and ruling.verdict == "leak":
            wrong[case.setting, case.name, ruling.code].append(case.given)
    for (setting, name, code), given in wrong.items():
        print(f"  {setting}/{name}: {code}, given {'; '.join(given)}")


def _table(heading: str, rows: Sequence[str], found: Sequence[tuple[str, str, Ruling]]) -> None:
    """A cell is: called a leak / cleared, of all."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row, kind, ruling in found:
        counts[row, kind][ruling.verdict] += 1
    print(f"\n| {heading} |", " | ".join(KINDS), "|\n|" + "---|" * (1 + len(KINDS)))
    for row in rows:
        cells = (counts[row, kind] for kind in KINDS)
        print(f"| {row} |", *(f"{c['leak']} / {c['no-leak-found']} of {c.total()} |" for c in cells))


if __name__ == "__main__":
    from .building import build

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the models' outputs are kept")
    parser.add_argument("--data", type=Path, help="a folder of further data sets; see building.py")
    arguments = parser.parse_args()
    report(
        calibrate([case for folder in build(arguments.folder, arguments.data) for case in cases_of(folder)])
    )
