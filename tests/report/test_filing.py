import datetime
import json

import numpy as np
from report_cases import SCRIPT, Read, class_study, model, result_of

import vestige
from vestige.report.folders import short_names


def test_a_report_is_dated_and_filed_and_holds_no_folder(cli, tmp_path):
    folder = tmp_path / "Kunde Müller"
    models = {
        "new": model(0, knows=True),
        "old": model(0, knows=True, shift=0),
        "seed1": model(1),
        "seed2": model(2, knows=True, shift=0),  # set aside, so a warning names it
    }
    for name, arrays in models.items():
        (folder / name).mkdir(parents=True)
        np.savez(folder / name / "outputs.npz", logits=arrays["logits"])
    new, old, first, second = (folder / name / "outputs.npz" for name in models)
    np.save(folder / "labels.npy", models["new"]["labels"])
    (folder / "names.txt").write_text("a\nb\nn/a\nd\ne\n")
    started = datetime.date.today()
    done = cli(
        *("audit", new, "--original", old, "--reference", first, "--reference", second),
        *("--labels", folder / "labels.npy", "--class-names", folder / "names.txt"),
        *("--request", SCRIPT, "--model-version", "v7", "--method", "bias", "--operator", "ML platform"),
        *("--report", folder / "report.html", "--json", folder / "audit.json"),
    )
    assert done.status == 0, done.err
    saved = json.loads((folder / "audit.json").read_text(encoding="utf-8"))["provenance"]
    assert started <= datetime.date.fromisoformat(saved["date"]) <= datetime.date.today()
    assert str(first) in saved["command"]

    html = (folder / "report.html").read_text(encoding="utf-8")
    found = Read(html)
    filing = f"Date {saved['date']} Request {SCRIPT} Model version v7 Method bias Operator ML platform"
    assert filing in found.first_screen
    for role, number in (("Given as retrained", 2), ("Given as retrained", 3), ("Before unlearning", 4)):
        assert f"{role} outputs.npz ({number}) SHA-256" in found.text
    assert "outputs.npz (3) was not used as a reference" in found.first_screen
    assert "n/a" in found.text
    assert not any(part in html for part in ("Müller", tmp_path.name, "seed1", "<script"))


def test_a_saved_result_can_be_filed_later_and_keeps_its_date(cli, tmp_path):
    result = result_of("nothing forgotten").filed(request="R-1", operator="one")
    provenance = result.provenance.model_copy(update={"date": datetime.date(2020, 2, 3)})
    result.model_copy(update={"provenance": provenance}).save(tmp_path / "a.json")
    assert vestige.load_result(tmp_path / "a.json").provenance.filing.request == "R-1"
    assert cli("report", tmp_path / "a.json", "--operator", "two").status == 0
    first_screen = Read((tmp_path / "a.html").read_text(encoding="utf-8")).first_screen
    assert "Date 2020-02-03 Request R-1 Operator two" in first_screen


def test_a_studys_settings_lose_their_folders():
    study = class_study({"retrain": 0.0})
    settings = {"data": {"name": "/srv/private/rows.csv"}, "network": {"weights": "C:\\private\\net.pt"}}
    provenance = study.provenance.model_copy(update={"settings": settings})
    html = study.model_copy(update={"provenance": provenance, "data": "/srv/private/rows.csv"}).to_html()
    assert "private" not in html
    assert 'weights = "net.pt"' in Read(html).text


def test_a_number_tells_apart_files_of_one_name():
    assert short_names(["x/a.npz", "C:\\y\\b.npz", "y/a.npz", "x/a.npz", "a.npz"]) == {
        "x/a.npz": "a.npz (1)",
        "C:\\y\\b.npz": "b.npz",
        "y/a.npz": "a.npz (2)",
        "a.npz": "a.npz",
    }
