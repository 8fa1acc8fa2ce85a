"""Builds the models, fits the limits of the verdict on classes, and reports its error rates.

    python -m experiments.calibration FOLDER [--data DIR]

Each family is judged with limits that were fitted on the other families alone. The limits that are printed
first were fitted on all of them, and belong in src/vestige/verdicts/class_limits.py.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from vestige.classes.decision import decide
from vestige.verdicts.calibration import CALIBRATION
from vestige.verdicts.ruling import Ruling

from .audits import GIVEN, KINDS, Case, cases_of
from .fitting import MEASURES, fit


def calibrate(folders: Iterable[Path]) -> list[tuple[Case, Ruling]]:
    cases = [case for folder in folders for case in cases_of(folder)]
    audits = [(case.kind, decide(case.evidence, CALIBRATION).tests) for case in cases]
    limits = fit(audits).classes
    print(*(f"{name}: {limits.of(name)}" for name in MEASURES), sep="\n")
    without = {
        family: fit([audit for case, audit in zip(cases, audits, strict=True) if case.family != family])
        for family in {case.family for case in cases}
    }
    return [(case, decide(case.evidence, without[case.family]).ruling) for case in cases]


def report(judged: Sequence[tuple[Case, Ruling]]) -> None:
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for case, ruling in judged:
        counts[case.given, case.kind][ruling.verdict] += 1
    print("\nLeak / cleared, of all\n\n| Given |", " | ".join(KINDS), "|\n|" + "---|" * (1 + len(KINDS)))
    for given in GIVEN:
        found = (counts[given, kind] for kind in KINDS)
        print(
            f"| {given} |",
            " | ".join(f"{c['leak']} / {c['no-leak-found']} of {c.total()}" for c in found),
            "|",
        )
    print("\nHonest models that were accused:")
    accused = defaultdict(list)
    for case, ruling in judged:
        if case.is_honest and ruling.verdict == "leak":
            accused[case.setting, case.name, ruling.code].append(case.given)
    for (setting, name, code), given in accused.items():
        print(f"  {setting}/{name}: {code}, given {'; '.join(given)}")


if __name__ == "__main__":
    from .building import build

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the models' outputs are kept")
    parser.add_argument("--data", type=Path, help="a folder of further data sets; see building.py")
    arguments = parser.parse_args()
    report(calibrate(build(arguments.folder, arguments.data)))
