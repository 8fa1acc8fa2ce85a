"""The SWAP test on people, inside a request, and on models with a loss."""

import csv
import json

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from swap_models import World

import vestige
from vestige.api.swap_score import score_pairs

RANDOM = np.random.default_rng(0)
GROUPS = np.repeat(np.arange(160), RANDOM.integers(2, 7, 160))
X = RANDOM.normal(size=(160, 3))[GROUPS] + 0.3 * RANDOM.normal(size=(len(GROUPS), 3))
Y = X[:, 0] + 0.3 * RANDOM.normal(size=160)[GROUPS]


def train(x, y):
    return ExtraTreesRegressor(5, min_samples_leaf=2, random_state=0).fit(x, y)


def read_plan(folder, half="first"):
    return list(csv.DictReader((folder / f"{half}.csv").read_text().splitlines()))


def test_a_regressor_is_tested_by_person_inside_a_request():
    seen = []

    def retrain(model, retain, forget):
        seen.append(set(GROUPS[np.isin(Y, forget[1])]))
        assert not seen[-1] & set(GROUPS[np.isin(Y, retain[1])])
        return train(*retain)

    given = {"groups": GROUPS, "within": GROUPS < 100}
    result = vestige.swap_test(train, retrain, (X, Y), **given)
    assert (result.quality, result.verdict, result.people["forget"]) == (1, "no-leak-found", 50)
    assert seen[0] | seen[1] == set(range(100))
    idle = vestige.swap_test(train, lambda model, *_: model, (X, Y), **given)
    assert (idle.verdict, idle.forget_accuracy) == ("leak", None)
    assert idle.forget_loss < idle.test_loss / 2


def test_any_model_with_a_loss_is_tested_and_a_ruined_one_is_not_cleared():
    def loss(model, x, y):
        return np.abs(model.predict(x) - y)

    def ruin(model, retain, forget):
        return train(retain[0], -retain[1])

    result = vestige.swap_test(train, ruin, (X, Y), loss=loss)
    assert (result.quality, result.verdict, result.code) == (1, "inconclusive", "ruined")


@pytest.mark.parametrize("planned", [False, True])
def test_halves_that_leak_unequally_are_a_leak(planned):
    world = World(11000, calibration=0.05)
    pair = world.unlearned(world.split, 1.8), world.unlearned(world.split.swapped(), 0.2)
    result = score_pairs([pair], planned=planned)
    assert (result.verdict, result.drawn_alike) == ("leak", True)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("{lines}", []),
        ("Customer\n{lines}", []),
        ("groups\n{lines}", []),
        ("age;Shop\n{table}", ["--group-column", "shop"]),
    ],
)
def test_a_plan_deals_out_people_however_they_are_listed(cli, tmp_path, text, flags):
    names = [f"customer_{group}" for group in GROUPS]
    table = "\n".join(f"{row % 9};{name}" for row, name in enumerate(names))
    (tmp_path / "groups.csv").write_text(text.format(lines="\n".join(names), table=table))
    done = cli("swap", "plan", "--groups", tmp_path / "groups.csv", *flags, "-o", tmp_path / "plan")
    assert "130 retain, 15 forget, 15 test people" in done.out
    plan = read_plan(tmp_path / "plan")
    assert [row["groups"] for row in plan] == names
    assert len({(row["groups"], row["split"]) for row in plan}) == 160


def test_an_unknown_heading_is_never_taken_for_a_person(cli, tmp_path):
    path, plan = tmp_path / "groups.csv", ("swap", "plan", "-o", tmp_path / "plan", "--groups")
    path.write_text("Shop\n" + "\n".join(f"s{group}" for group in GROUPS))
    assert "'Shop', may be a heading or a group" in cli(*plan, path).err
    assert f"with {len(GROUPS)} rows" in cli(*plan, path, "--group-column", "Shop").out
    path.write_text("Shop\n" + "\n".join(map(str, GROUPS)))
    assert f"with {len(GROUPS)} rows" in cli(*plan[:3], tmp_path / "other", "--groups", path).out


def test_a_request_is_planned_and_scored_from_losses(cli, tmp_path):
    np.savetxt(tmp_path / "groups.txt", GROUPS, fmt="%d")
    np.savetxt(tmp_path / "request.txt", np.arange(60, 160), fmt="%d")
    plan = ("swap", "plan", "--groups", tmp_path / "groups.txt", "--within", tmp_path / "request.txt")
    assert cli(*plan, "-o", tmp_path).status == 0
    for half in ("first", "second"):
        split = np.array([row["split"] for row in read_plan(tmp_path, half)])
        assert ((split == "retain") == (GROUPS < 60)).all()
        before = train(X[split != "test"], Y[split != "test"])
        np.savez(tmp_path / f"{half}-before.npz", loss=(before.predict(X) - Y) ** 2)
        np.savez(tmp_path / f"{half}.npz", loss=1 + np.abs(X[:, 1]))

    def score(suffix, *flags):
        files = [tmp_path / f"{half}{suffix}.npz" for half in ("first", "second")]
        return json.loads(cli("swap", "score", *files, "--plan", tmp_path, "--json", "-", *flags).out)

    assert (score("-before")["verdict"], score("-before")["people"]["forget"]) == ("leak", 50)
    assert score("")["code"] == "skill-unknown"
    originals = [word for h in ("first", "second") for word in ("--original", tmp_path / f"{h}-before.npz")]
    assert score("", *originals)["code"] == "ruined"
    (tmp_path / "request.txt").write_text("3\n999\n")
    assert "'999', which the data does not have" in cli(*plan, "-o", tmp_path / "other").err


def test_u_lira_runs_from_files(cli, tmp_path):
    world = World(660, calibration=0.1)
    deals = [world.split, world.split.redrawn(0), world.split.redrawn(1)]
    paths = [tmp_path / f"{number}.npz" for number in range(6)]
    for path, split in zip(paths, [half for deal in deals for half in (deal, deal.swapped())], strict=True):
        np.savez(path, **world.arrays(world.lifted(world.retrained(0.2), split.forget, 1), split))
    shadows = [word for path in paths[2:] for word in ("--lira-shadow", path)]
    done = cli("swap", "score", *paths[:2], *shadows, "--fail-on", "leak", "--json", "-")
    assert (done.status, json.loads(done.out)["set_by"]) == (1, "u-lira")
