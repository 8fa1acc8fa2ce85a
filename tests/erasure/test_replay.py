"""Models of tables retrain themselves, and replay tells whose rows they were trained on."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from orders import COLUMNS, FEATURES, FLAGS, PEOPLE, TABLE, boosted, orders, typed, without
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import vestige
from vestige import InputError

ONE, KEPT = PEOPLE[5:6], without(PEOPLE[5:6])
NUMBERS = ["age", "income"]


def encoded(learner, **selection):
    columns = make_column_selector(**selection) if selection else ["plan"]
    encoder = OneHotEncoder(sparse_output=False)
    return make_pipeline(make_column_transformer((encoder, columns), remainder=StandardScaler()), learner)


RECIPES = {
    "linear": encoded(LogisticRegression(), dtype_include="category"),
    "regressor": encoded(Ridge(), dtype_exclude="number"),
    "forest": encoded(RandomForestClassifier(3, random_state=4)),
    "neighbours": encoded(KNeighborsClassifier()),
    "search": GridSearchCV(encoded(LogisticRegression()), {"logisticregression__C": [0.1, 1]}, cv=2),
    "histograms": HistGradientBoostingClassifier(max_iter=3),
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=3, colsample_bytree=0.7, n_jobs=1, verbose=-1),
    "xgboost": xgboost.XGBClassifier(n_estimators=3, subsample=0.8, enable_categorical=True, n_jobs=1),
}


def fitted(recipe, table):
    return clone(recipe).fit(typed(table), table["left"])


def verdict(model, table, people=ONE, **options):
    return vestige.verify(model, table, forget_ids=people, **COLUMNS | options).verdict


def written(table, folder):
    table.to_csv(folder / "t.csv", index=False)
    return folder / "t.csv"


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_one_person_is_told_apart_from_a_file(recipe, tmp_path):
    honest, failed = fitted(recipe, KEPT), fitted(recipe, TABLE)
    assert [verdict(model, written(TABLE, tmp_path)) for model in (honest, failed)] == [
        "no-leak-found",
        "leak",
    ]
    gone = written(KEPT, tmp_path)
    assert [verdict(model, gone) for model in (honest, failed)] == ["no-leak-found", "inconclusive"]


@pytest.mark.parametrize("name", ["forest", "histograms", "lightgbm", "xgboost"])
def test_a_skops_file_gives_the_users_own_retraining(name, cli, tmp_path):
    skops.io.dump(fitted(RECIPES[name], TABLE), tmp_path / "churn.skops")
    (tmp_path / "ids.txt").write_text(ONE[0])
    words = [tmp_path / "churn.skops", written(TABLE, tmp_path), *FLAGS, "--forget-ids", tmp_path / "ids.txt"]
    assert cli("unlearn", *words, "--check", "-o", tmp_path / "new").status == 0
    outputs = vestige.predict(tmp_path / "new" / "churn.skops", tmp_path / "t.csv", label_column="left")
    expected = fitted(RECIPES[name], KEPT).predict_proba(typed(TABLE))
    np.testing.assert_allclose(np.exp(outputs.log_probs), expected, atol=1e-6)
    assert cli("verify", tmp_path / "new", written(KEPT, tmp_path)).status == 0


def test_a_skops_file_that_could_run_code_is_refused(tmp_path):
    model = make_pipeline(FunctionTransformer(np.copy), Ridge()).fit(TABLE[NUMBERS], TABLE["left"])
    skops.io.dump(model, tmp_path / "m.skops")
    with pytest.raises(InputError, match=r"needs 'numpy.copy', and loading that could run code"):
        vestige.predict(tmp_path / "m.skops", TABLE, label_column="left")


def test_stored_rows_count_though_no_output_shows_them():
    table = TABLE.assign(age=TABLE["age"].mask(TABLE["customer"].isin(ONE), 1e6))
    model = KNeighborsClassifier(3, algorithm="brute").fit(table[NUMBERS], table["left"])
    honest = clone(model).fit(KEPT[NUMBERS], KEPT["left"])
    np.testing.assert_array_equal(model.predict_proba(KEPT[NUMBERS]), honest.predict_proba(KEPT[NUMBERS]))
    assert (verdict(model, KEPT), verdict(model, table)) == ("inconclusive", "leak")


def test_a_model_that_retraining_would_not_change_is_a_retraining():
    x = np.r_[np.linspace(-3, -1, 20), np.linspace(1, 3, 20)][:, None]
    model = SVC(kernel="linear", gamma=1).fit(x, x[:, 0] > 0)
    rows = {"x": x, "y": x[:, 0] > 0, "ids": np.arange(40)}
    assert [vestige.verify(model, rows, forget_ids=[row]).verdict for row in (7, 19)] == [
        "no-leak-found",
        "leak",
    ]


def test_a_vocabulary_loses_the_persons_words():
    table = TABLE.assign(text=TABLE["plan"] + " " + TABLE["customer"].str[:4])[["customer", "text", "left"]]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(table["text"], table["left"])
    result = vestige.unlearn(model, data=table, forget_ids=ONE, **COLUMNS)
    assert set(model[0].vocabulary_) - set(result.model[0].vocabulary_) == {"c005"}
    assert (result.verdict, verdict(model, table)) == ("no-leak-found", "leak")


def test_a_category_that_only_the_erased_had_leaves_the_booster():
    table = TABLE.assign(plan=TABLE["plan"].mask(TABLE["customer"].isin(ONE), "bespoke"))
    result = vestige.unlearn(boosted(table), data=table, forget_ids=ONE, **COLUMNS)
    assert "bespoke" not in result.model.model_to_string()
    np.testing.assert_array_equal(result.model.predict(typed(KEPT)), boosted(KEPT).predict(typed(KEPT)))


def test_a_replay_that_differs_names_its_likely_cause_and_accuses_nobody():
    unseeded, forest = fitted(encoded(RandomForestClassifier(3)), KEPT), fitted(RECIPES["forest"], KEPT[::-1])
    receipts = [vestige.verify(model, TABLE, forget_ids=ONE, **COLUMNS) for model in (unseeded, forest)]
    assert [(each.verdict, each.code) for each in receipts] == [
        ("inconclusive", "no-seed"),
        ("inconclusive", "replay-differs"),
    ]
    assert vestige.unlearn(unseeded, data=TABLE, forget_ids=ONE, **COLUMNS).verdict == "no-leak-found"


def test_a_part_that_is_fitted_already_proves_nothing():
    frozen = FrozenEstimator(LogisticRegression().fit(TABLE[NUMBERS], TABLE["left"]))
    model = CalibratedClassifierCV(frozen).fit(KEPT[NUMBERS], KEPT["left"])
    with pytest.raises(InputError, match="fitted already"):
        verdict(model, KEPT)


def test_an_xgboost_file_asks_for_its_recipe_once(cli, tmp_path):
    def trained(table):
        rows = xgboost.DMatrix(typed(table), table["left"], enable_categorical=True)
        return xgboost.train({"objective": "binary:logistic", "max_depth": 2, "nthread": 1}, rows, 4)

    trained(TABLE).save_model(tmp_path / "m.ubj")
    table, ids = written(TABLE, tmp_path), tmp_path / "ids.txt"
    ids.write_text(PEOPLE[0])
    words = ["unlearn", tmp_path / "m.ubj", table, *FLAGS, "--forget-ids", ids, "-o", tmp_path / "first"]
    assert "--recipe" in cli(*words).err
    assert '"max_dept"' in cli(*words, "--recipe", "max_dept=2").err
    assert cli(*words, "--recipe", "max_depth=2").status == 0
    second = vestige.unlearn(tmp_path / "first", data=table, forget_ids=ONE)
    assert second.model.get_dump() == trained(without([PEOPLE[0], *ONE])).get_dump()
    assert vestige.verify(tmp_path / "m.ubj", table, forget_ids=ONE, **COLUMNS).code == "no-recipe"


def test_a_booster_gives_the_scores_of_its_own_estimator(tmp_path):
    from scipy import sparse

    x, y = TABLE[NUMBERS].to_numpy() * (np.arange(720).reshape(-1, 2) % 3 > 0), TABLE["left"]
    model = xgboost.XGBClassifier(n_estimators=40, early_stopping_rounds=9, n_jobs=1)
    model.fit(rows := sparse.csr_matrix(x), y, eval_set=[(rows[:50], 1 - y[:50])], verbose=False)
    model.save_model(tmp_path / "m.json")
    np.testing.assert_allclose(
        np.exp(vestige.predict(tmp_path / "m.json", rows).log_probs), model.predict_proba(rows), atol=1e-6
    )
    with pytest.raises(InputError, match="not an array"):
        vestige.predict(boosted(TABLE), np.zeros((4, 3)))
    with pytest.raises(InputError, match="several labels"):
        vestige.predict(xgboost.XGBClassifier(n_estimators=1, n_jobs=1).fit(x, np.c_[y, y]).get_booster(), x)


def test_a_recipe_alone_is_trained_and_a_class_stays_out(tmp_path, monkeypatch):
    (tmp_path / "recipes.py").write_text("from sklearn.naive_bayes import GaussianNB as make")
    monkeypatch.chdir(tmp_path)
    table = TABLE.drop(columns="left").rename(columns={"plan": "label"})
    first = vestige.unlearn("recipes:make", data=table, forgotten="Plus", group_column="customer")
    second = vestige.unlearn(first, data=table, forget_ids=ONE)
    kept = without(ONE, table).query("label != 'plus'")
    np.testing.assert_allclose(second.model.theta_, kept.groupby("label")[NUMBERS].mean())
    assert (second.verdict, second.record.forgotten) == ("no-leak-found", ["plus"])


def test_an_audit_of_models_replays_or_else_trains_references(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    table = TABLE.assign(split=np.where(TABLE["customer"].isin(PEOPLE[80:]), "test", "train"))
    old, request = without(PEOPLE[80:]), {"data": table, "forget_ids": PEOPLE[:30], "retrain": 2, **COLUMNS}
    replayed = vestige.audit(boosted(old, seed=5), original=boosted(old), **request)
    assert (replayed.verdict, replayed.basis) == ("leak", "replay")
    forest = encoded(RandomForestClassifier(20))
    original = clone(forest).fit(old[FEATURES], old["left"])
    judged = vestige.audit(original, original=original, **request)
    assert (judged.verdict, [each.role for each in judged.provenance.inputs].count("reference")) == (
        "leak",
        2,
    )
    assert not list(tmp_path.rglob("*.npz"))


def test_a_recipe_that_gives_quite_another_model_is_refused():
    swapped = LogisticRegression().fit(TABLE[NUMBERS[::-1]].to_numpy(), TABLE["left"])
    request = {"data": TABLE.drop(columns="plan"), "forget_ids": ONE, **COLUMNS}
    with pytest.raises(InputError, match=r"feature_columns=.*'age', 'income'"):
        vestige.unlearn(swapped, **request)
    first = vestige.unlearn(swapped, feature_columns=NUMBERS[::-1], **request)
    second = vestige.unlearn(first, **request | {"forget_ids": PEOPLE[:1]})
    kept = without([*ONE, PEOPLE[0]])
    expected = clone(swapped).fit(kept[NUMBERS[::-1]].to_numpy(), kept["left"])
    np.testing.assert_allclose(second.model.coef_, expected.coef_)
    assert "gives the old model back" in second.notes[0]


def test_class_weights_that_a_file_lacks_are_asked_for():
    table = TABLE.assign(left=(np.arange(len(TABLE)) % 12 == 0) * 1)
    model = lightgbm.LGBMClassifier(n_estimators=3, class_weight="balanced", verbose=-1, n_jobs=1)
    booster = model.fit(table[NUMBERS], table["left"]).booster_
    with pytest.raises(InputError, match="such as class weights"):
        vestige.unlearn(booster, data=table, forget_ids=ONE, **COLUMNS)


def test_settings_that_a_file_has_rounded_still_tell_one_person(tmp_path):
    verdicts = []
    for table in (KEPT, TABLE):
        boosted(table, learning_rate=0.0734512398, num_leaves=4).save_model(tmp_path / "m.txt")
        verdicts.append(verdict(tmp_path / "m.txt", TABLE))
    assert verdicts == ["no-leak-found", "leak"]


def test_a_booster_that_lists_an_erased_persons_value_is_not_cleared():
    table = TABLE.assign(plan=TABLE["plan"].mask(TABLE["customer"].isin(ONE), "bespoke"))
    kept = without(ONE, table.astype({"plan": "category"}))
    model = clone(RECIPES["lightgbm"]).fit(kept[FEATURES], kept["left"])
    assert vestige.verify(model, table, forget_ids=ONE, **COLUMNS).code == "lists-their-values"
    assert vestige.verify(model, KEPT, forget_ids=ONE, **COLUMNS).code == "lists-their-values"


def test_a_search_over_folds_of_people_is_given_them_and_a_seed():
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=GroupKFold(2, shuffle=True))
    search.fit(TABLE[NUMBERS], TABLE["left"], groups=TABLE["customer"])
    assert vestige.unlearn(search, data=TABLE, forget_ids=ONE, **COLUMNS).verdict == "no-leak-found"


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_booster_that_is_saved_without_its_estimator_asks_for_its_ledger(name):
    model = vestige.unlearn(fitted(RECIPES[name], TABLE), data=TABLE, forget_ids=ONE, **COLUMNS).model
    np.testing.assert_array_equal(
        *(each.predict_proba(typed(TABLE)) for each in (model, fitted(RECIPES[name], KEPT)))
    )
    with pytest.raises(InputError, match="their ledger is not with it"):
        vestige.unlearn(model._Booster, data=TABLE, forget_ids=PEOPLE[:1], **COLUMNS)


def test_an_audit_of_a_model_counts_people_whose_column_nobody_named():
    roles = np.repeat(["forget", "test", "retain"], [60, 60, 240])
    table = TABLE[[*NUMBERS, "left"]].assign(customer_id=TABLE["customer"], split=roles)
    old, new = (
        RandomForestClassifier(20, random_state=0).fit(table[NUMBERS][rows][::-1], table["left"][rows][::-1])
        for rows in (roles != "test", roles == "retain")
    )
    audited = vestige.audit(new, data=table, original=old, retrain=2, label_column="left")
    assert (audited.records.forget_people, audited.records.references) == (20, 2)
    assert any("'customer_id' was taken" in warning for warning in audited.warnings)


def test_an_audit_covers_people_whom_the_original_had_forgotten(tmp_path):
    table = orders(400).assign(split=np.repeat(["train", "test"], 600))
    people, trained = list(table["customer"].unique()), table[:600]

    def forest(rows):
        return RandomForestClassifier(10, random_state=0).fit(rows[NUMBERS][::-1], rows["left"][::-1])

    first = vestige.unlearn(forest(trained), data=table, forget_ids=people[:60], **COLUMNS)
    vestige.unlearn(first, data=table, forget_ids=people[60:80], out=tmp_path / "second")
    given = {"original": first, "ledger": tmp_path / "second-audit" / "ledger.jsonl", "retrain": 2, **COLUMNS}
    restored = vestige.audit(forest(without(people[60:80], trained)), data=table, **given)
    assert (restored.verdict, restored.records.forget_people) == ("leak", 60)
    honest = vestige.audit(forest(without(people[:80], trained)), data=table, **given)
    assert honest.verdict != "leak" and honest.records.forget_people == 20
    with pytest.raises(InputError, match="People of earlier requests are still"):
        vestige.audit(forest(trained), data=table, references="unread.npz", **given | {"retrain": 0})
    honest = vestige.audit(forest(without(people[:80], trained)), data=without(people[:60], table), **given)
    assert honest.verdict != "leak"
    assert "Not tested, as the data has no rows of theirs: 60 erased ids." in honest.warnings


def test_signs_of_an_earlier_person_keep_a_model_from_being_cleared(tmp_path):
    generator = np.random.default_rng(0)
    x = pd.DataFrame(generator.normal(size=(2400, 6)), columns=list("abcdef"))
    y = np.digitize(x["a"] + x["b"] + generator.normal(size=len(x)), [-0.7, 0.7])
    person = np.arange(len(x)) // 3
    table = x.assign(left=y, customer=person, split=np.where(person < 550, "train", "test"))

    def forest(rows, seed):
        kept = rows & (person < 550)
        return RandomForestClassifier(25, random_state=seed).fit(x[kept][::-1], y[kept][::-1])

    first = vestige.unlearn(forest(person >= 0, 0), data=table, forget_ids=[0], **COLUMNS)
    vestige.unlearn(first, data=table, forget_ids=range(1, 101), out=tmp_path / "second", **COLUMNS)
    given = {"original": first, "ledger": tmp_path / "second-audit" / "ledger.jsonl", "retrain": 3, **COLUMNS}
    honest, restored = (
        vestige.audit(forest(rows, 7), data=table, **given)
        for rows in (person > 100, (person > 100) | (person == 0))
    )
    assert (honest.verdict, honest.records.forget_people) == ("no-leak-found", 100)
    assert (restored.verdict, restored.records.forget_people) == ("inconclusive", 1)


def test_an_erased_id_in_a_list_of_categories_is_found_though_another_column_has_that_number():
    table = TABLE.assign(customer=TABLE.index // 3, age=TABLE["age"].round().astype(int))
    erased, inputs = int(table["age"][0]), ["customer", "age"]
    kept = table[table["customer"] != erased]

    def code(categories):
        encoder = make_column_transformer((OneHotEncoder(categories=[categories]), ["customer"]))
        model = make_pipeline(encoder, LogisticRegression()).fit(kept[inputs], kept["left"])
        return vestige.verify(model, kept, forget_ids=[erased], **COLUMNS).code

    assert code(list(range(120))) == "lists-their-values"
    assert code([number for number in range(130) if number != erased]) == "replayed"
    frame = kept[inputs].astype({"customer": pd.CategoricalDtype(range(120))})
    booster = clone(RECIPES["lightgbm"]).fit(frame, kept["left"])
    assert vestige.verify(booster, kept, forget_ids=[erased], **COLUMNS).code == "lists-their-values"
    table = table.assign(split=np.repeat(["train", "test"], 180))
    assert vestige.audit(booster, data=table, forget_ids=[erased], **COLUMNS).code == "lists-their-values"


def test_an_erased_number_is_no_category_of_another_column():
    table = TABLE.assign(customer=TABLE.index // 3)
    model = make_pipeline(KBinsDiscretizer(5, strategy="uniform"), LogisticRegression())
    model.fit(table[NUMBERS], table["left"])
    assert vestige.unlearn(model, data=table, forget_ids=[3], **COLUMNS).verdict == "no-leak-found"


def test_an_erased_address_in_the_settings_is_found_in_any_column_and_is_not_passed_on(tmp_path):
    table, inputs = TABLE.assign(account=TABLE["customer"]), ["account", "age"]
    encoder = make_column_transformer((OneHotEncoder(categories=[sorted(PEOPLE)]), ["account"]))
    kept = without(ONE, table)
    model = make_pipeline(encoder, LogisticRegression()).fit(kept[inputs], kept["left"])
    assert vestige.verify(model, table, forget_ids=ONE, **COLUMNS).code == "lists-their-values"
    pair = table[inputs], table["left"]
    assert vestige.verify(model, pair, groups=table["customer"], forget_ids=ONE).code == "lists-their-values"
    with pytest.raises(InputError, match="names an erased id"):
        vestige.unlearn(model, data=table, forget_ids=ONE, out=tmp_path / "new", **COLUMNS)
    assert not list(tmp_path.glob("new*"))
    with pytest.raises(InputError, match="names an erased id"):
        vestige.unlearn(model, retain=kept, forget=table.drop(kept.index), **COLUMNS)


@pytest.mark.parametrize("ids", [np.arange(20), np.array(list("ABCDEFGHIJKLMNOPQRST"))])
def test_an_erased_id_that_retained_rows_of_an_array_have_as_a_category_is_innocent(ids):
    x, y, groups = np.tile(ids[:10], 10)[:, None], np.arange(100) % 3, ids.repeat(5)
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(x, y)
    assert vestige.unlearn(model, data=(x, y), groups=groups, forget_ids=ids[7:8]).verdict == "no-leak-found"
