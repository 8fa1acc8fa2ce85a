"""Builds the models, fits the limits of the verdict on classes, and reports its error rates.

    python -m experiments.calibration FOLDER [--data DIR]

Each family is judged with limits that were fitted on the other families alone. The limits that are printed
first were fitted on all of them, and belong in src/vestige/audits/classes/scale.py.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from vestige.audits.classes.decision import ClassDecision
from vestige.audits.classes.scale import SCALES
from vestige.audits.judge import Finding

from .audits import GIVEN, KINDS, Case, cases_of
from .fitting import Honest, fit


def calibrate(cases: Sequence[Case]) -> list[tuple[Case, Finding]]:
    audits = defaultdict(list)
    for case in cases:
        if case.is_honest:
            audits[case.family, case.setting, case.name].append(case)
    honest = [(family, _honest(own)) for (family, *_), own in audits.items()]
    scales = fit([model for _, model in honest])
    print(*(f"{name}: {scale}" for name, scale in scales.items()), sep="\n")
    without = {
        left_out: fit([model for family, model in honest if family != left_out])
        for left_out in {case.family for case in cases}
    }
    return [
        (case, ClassDecision(case.model, case.references, without[case.family]).finding) for case in cases
    ]


def _honest(cases: Sequence[Case]) -> Honest:
    judged, alike = [], []
    for case in cases:
        decision = ClassDecision(case.model, case.references)
        judged += decision.excesses
        if case.kind == "retrained" and not decision.model.faults:
            found = decision.model.excesses(decision.references, SCALES)
            alike += [each for each in found if each.references]
    return Honest(judged, alike)


def report(judged: Sequence[tuple[Case, Finding]]) -> None:
    _table("Given", GIVEN, [(case.given, case.kind, finding) for case, finding in judged])
    for given in ("original", "both"):
        found = [(case.family, case.kind, finding) for case, finding in judged if case.given == given]
        _table(f"Family, given {given}", sorted({family for family, _, _ in found}), found)
    _codes(judged)
    print("\nHonest models that were accused:")
    wrong = defaultdict(list)
    for case, finding in judged:
        if case.is_honest and finding.verdict == "leak":
            wrong[case.setting, case.name, finding.code].append(case.given)
    for (setting, name, code), given in wrong.items():
        print(f"  {setting}/{name}: {code}, given {'; '.join(given)}")


def _codes(judged: Sequence[tuple[Case, Finding]]) -> None:
    """A rule that stops only honest models should go."""
    counts = Counter((finding.verdict, finding.code, case.is_honest) for case, finding in judged)
    print("\n| Verdict | Code | Honest | Others |\n|---|---|---|---|")
    for verdict, code in sorted({key[:2] for key in counts}):
        print(f"| {verdict} | {code} | {counts[verdict, code, True]} | {counts[verdict, code, False]} |")


def _table(heading: str, rows: Sequence[str], found: Sequence[tuple[str, str, Finding]]) -> None:
    """A cell is: called a leak / cleared, of all."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row, kind, finding in found:
        counts[row, kind][finding.verdict] += 1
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
