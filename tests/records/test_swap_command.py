import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from swap_models import World


def save_pair(folder, world, logits_for, drop=()):
    paths = [folder / "first.npz", folder / "second.npz"]
    for path, split in zip(paths, (world.split, world.split.swapped()), strict=True):
        arrays = world.arrays(logits_for(split), split)
        np.savez(path, **{key: value for key, value in arrays.items() if key not in drop})
    return paths


def edit(path, key, change):
    arrays = dict(np.load(path))
    arrays[key] = change(arrays[key].astype("U20") if key in ("ids", "split") else arrays[key])
    np.savez(path, **arrays)


def test_plan_writes_a_swapped_pair(cli, tmp_path):
    assert cli("swap", "plan", "--rows", 1100, "-o", tmp_path / "plan").status == 0
    first, second = (
        list(csv.reader(path.read_text().splitlines())) for path in sorted(tmp_path.glob("plan/*"))
    )
    assert first[0] == second[0] == ["id", "split"]
    assert [row[0] for row in first[1:]] == [row[0] for row in second[1:]] == list(map(str, range(1100)))
    couples = [(ours[1], theirs[1]) for ours, theirs in zip(first[1:], second[1:], strict=True)]
    assert {couple: couples.count(couple) for couple in set(couples)} == {
        ("retain", "retain"): 900,
        ("forget", "test"): 100,
        ("test", "forget"): 100,
    }


def test_a_plan_is_not_replaced_by_another_and_says_if_it_is_too_small(cli, tmp_path):
    plan = ("swap", "plan", "--rows", 100, "-o", tmp_path)
    assert "fewer than 10 forget rows" in cli(*plan).err
    written = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cli(*plan).status == 0
    done = cli(*plan, "--seed", 1)
    assert (done.status, "holds another plan" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == written


def test_a_plan_gives_its_splits_to_bare_outputs(cli, tmp_path):
    world = World(seed=7)
    cli("swap", "plan", "--rows", 1100, "--seed", 7, "-o", tmp_path)
    paths = save_pair(
        tmp_path, world, lambda s: world.lifted(world.base, s.forget, 30), drop=("ids", "split")
    )
    done = cli("swap", "score", *paths, "--plan", tmp_path, "--check")
    assert (done.status, "\nVerdict: leak." in done.out) == (1, True)

    with (tmp_path / "first.csv").open("a") as file:
        file.write(f"{world.split.forget[0]},retain\n")
    done = cli("swap", "score", *paths, "--plan", tmp_path)
    assert (done.status, "line 1102 have the same id" in done.err) == (2, True)


def test_two_models_that_followed_the_same_half_of_a_plan_are_not_cleared(cli, tmp_path):
    world = World(seed=7)
    cli("swap", "plan", "--rows", 1100, "--seed", 7, "-o", tmp_path)
    memoriser = world.lifted(world.base, world.split.trained, 30)
    for logits, status in ((memoriser, 3), (world.base, 0)):  # one retrained model may serve both halves
        paths = save_pair(tmp_path, world, lambda split, same=logits: same, drop=("ids", "split"))
        done = cli("swap", "score", *paths, "--plan", tmp_path, "--check")
        assert (done.status, "followed the same file" in done.out) == (status, status == 3)


@pytest.mark.parametrize("fitted_on", ["folds", "calibration", "shadow"])
@pytest.mark.parametrize("model", ["memoriser", "lowest scores", "uniform on forgotten"])
def test_blatant_leaks_score_near_zero(cli, tmp_path, model, fitted_on):
    world = World(calibration=0.2 * (fitted_on == "calibration"))

    def logits(split):
        if model == "memoriser":
            return world.lifted(world.base, split.trained, 30)
        if model == "lowest scores":
            return world.lifted(world.base, split.forget, -30)
        return world.base * np.where(split.roles() == "forget", 0.01, 1)[:, None]

    other = World(seed=1)  # its ids collide with the pair's, as row numbers would
    np.savez(tmp_path / "shadow.npz", **other.arrays(other.lifted(other.base, other.split.retain, 30)))
    shadow = ["--shadow", tmp_path / "shadow.npz"] * (fitted_on == "shadow")
    done = cli("swap", "score", *save_pair(tmp_path, world, logits), *shadow, "--json", "-", "--check")
    result = json.loads(done.out, parse_constant=pytest.fail)
    assert (done.status, result["verdict"], result["fitted_on"]) == (1, "leak", fitted_on)
    assert result["quality"] <= 0.05
    assert f'"{world.ids[world.split.forget[0]]}"' not in done.out


def test_check_gives_0_for_retraining_and_3_for_too_few_rows(cli, tmp_path):
    for rows, status in ((1100, 0), (110, 3)):
        world = World(rows)
        paths = save_pair(tmp_path, world, lambda split, world=world: world.base)
        assert cli("swap", "score", *paths, "--check").status == status
        assert cli("swap", "score", *paths).status == 0


def test_sensitivity_file(cli, tmp_path):
    world = World()
    paths = save_pair(tmp_path, world, lambda s: world.lifted(world.base, s.forget[s.forget % 2 == 0], -30))
    weights = tmp_path / "weights.csv"
    weights.write_text("id,weight\n" + "".join(f"r{row},{row % 2}\n" for row in range(1100)))
    assert (
        json.loads(cli("swap", "score", *paths, "--sensitivity", weights, "--json", "-").out)["quality"] == 1
    )
    for text, cause in [
        ("id,weight\nr0,1\n", "lack"),
        ("id,weight\nr0,x\n", "not a number"),
        ("a,b\n", "columns"),
    ]:
        weights.write_text(text)
        done = cli("swap", "score", *paths, "--sensitivity", weights)
        assert (done.status, cause in done.err) == (2, True)


def set_first(old, new):
    def change(values):
        values[np.argmax(values == old)] = new
        return values

    return change


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("split", lambda split: World(220).split.roles(), "not a swapped pair"),
        ("split", lambda split: World(220, seed=1).split.roles(), "not a swapped pair"),
        ("split", set_first("retain", "calibration"), "is retain in the first and calibration in the second"),
        ("split", set_first("retain", "test"), "20 forget rows and 21 test rows"),
        ("ids", set_first("r5", "stranger"), "are in only one"),
        ("ids", set_first("r5", "r6"), "r6"),
        ("labels", lambda labels: np.roll(labels, 1), "labels differ"),
        ("logits", lambda logits: logits * np.nan, "NaN"),
    ],
)
def test_files_that_are_no_swapped_pair_are_refused(cli, tmp_path, key, change, cause):
    world = World(220)
    paths = save_pair(tmp_path, world, lambda split: world.base)
    edit(paths[1], key, change)
    done = cli("swap", "score", *paths, "--json", tmp_path / "result.json")
    assert (done.status, done.out) == (2, "")
    assert cause in done.err
    assert not (tmp_path / "result.json").exists()


@pytest.mark.parametrize(("drop", "cause"), [("labels", "need labels"), ("split", "has no split")])
def test_missing_columns_are_named(cli, tmp_path, drop, cause):
    world = World(220)
    done = cli("swap", "score", *save_pair(tmp_path, world, lambda split: world.base, drop=[drop]))
    assert (done.status, cause in done.err) == (2, True)


def test_scoring_needs_no_pytorch(tmp_path):
    world = World(220)
    paths = save_pair(tmp_path, world, lambda split: world.base)
    script = (
        "import sys, vestige.api.swap_test\n"
        "from vestige.cli.main import main\n"
        "try: main()\n"
        "finally: assert 'torch' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "swap", "score", *paths], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Unlearning Quality: 1.000" in done.stdout
