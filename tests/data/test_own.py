import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from vestige import InputError
from vestige.data.images import Framing
from vestige.data.loading import as_dataset, load_dataset, load_rows
from vestige.data.rows import Schema
from vestige.tables import limits

X = np.arange(40.0).reshape(20, 2)
Y = np.arange(20) % 2
PIXELS = np.random.default_rng(0).integers(0, 256, (20, 6, 5, 3), dtype=np.uint8)


def npz(folder, **keys):
    np.savez(folder / "own.npz", **keys)
    return folder / "own.npz"


def label_names(rows):
    return [rows.classes[label] for label in rows.labels]


def test_a_table_is_split_by_class_and_keeps_rows_with_their_labels(tmp_path):
    data = load_dataset(npz(tmp_path, X=X, y=Y))
    assert (data.name, data.x_train.dtype, data.input_shape) == ("own", np.float32, (2,))
    assert np.bincount(data.y_test).tolist() == [2, 2]
    assert sorted([*data.x_train[:, 0], *data.x_test[:, 0]]) == X[:, 0].tolist()
    np.testing.assert_array_equal(data.x_train[:, 0] / 2 % 2, data.y_train)
    np.testing.assert_allclose(data.mean, data.x_train.mean(axis=0), rtol=1e-6)


def test_the_digest_follows_the_contents_alone(tmp_path):
    digest = load_dataset(npz(tmp_path, x=X, y=Y)).digest
    (tmp_path / "own.npz").rename(tmp_path / "moved.npz")
    assert load_dataset("moved.npz", tmp_path).digest == digest
    assert load_dataset(npz(tmp_path, x=X + (X == 7), y=Y)).digest != digest


@pytest.mark.parametrize(
    ("keys", "names", "first"),
    [
        ({"y": Y * 8 + 2}, ("2", "10"), ["2", "10"]),
        ({"y": np.eye(2)[1 - Y]}, ("0", "1"), ["1", "0"]),
        ({"labels": np.array(["dog", "cat"])[Y]}, ("cat", "dog"), ["dog", "cat"]),
        ({"y": Y[:, None], "class_names": ["1", "0"]}, ("1", "0"), ["1", "0"]),
        ({"y": np.array([b"cat", b"dog"])[Y], "class_names": ["dog", "cat"]}, ("dog", "cat"), ["cat", "dog"]),
    ],
)
def test_forms_of_labels(tmp_path, keys, names, first):
    rows = load_rows(npz(tmp_path, x=X, **keys))
    assert (rows.classes, label_names(rows)[:2]) == (names, first)


def test_channels_first_images_are_turned(tmp_path):
    np.testing.assert_array_equal(load_rows(npz(tmp_path, x=PIXELS.transpose(0, 3, 1, 2))).x, PIXELS)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"images": X}, "has the keys images"),
        ({"x": X}, "has no labels"),
        ({"x": X, "y": Y[1:]}, "20 rows but 19 labels"),
        ({"x": X, "y": Y / 2}, "row 2 has the label 0.5"),
        ({"x": X, "y": Y.astype(object)}, "could run code"),
        ({"x": X, "y": Y + 1, "class_names": ["a", "b"]}, "label '2' is neither"),
        ({"x": X, "y": Y * 0}, "only one class"),
        ({"x": np.where(X == 5, np.nan, X), "y": Y}, "row 3 holds a missing"),
        ({"x": PIXELS / 255, "y": Y}, "Images must be uint8"),
        ({"x": X, "y": Y, "split": np.array(["train", "test"])[Y]}, "class '1' has no training rows"),
        ({"x": X, "y": Y, "split": np.array(["train", "tset"])[Y]}, "10 rows, from row 2, is 'tset'"),
        ({"x_train": X, "y_train": Y[1:], "x_test": X[1:], "y_test": Y}, "y_train has 19"),
        ({"x_train": PIXELS, "y_train": Y, "x_test": PIXELS / 255, "y_test": Y}, "different kinds of rows"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        load_dataset(npz(tmp_path, **keys))


def test_sizes_are_checked_before_allocating(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
        )
    with pytest.raises(InputError, match=r"huge\.npz: .*cut short"):
        load_rows(tmp_path / "huge.npz")
    monkeypatch.setattr(limits, "MAX_INPUT_BYTES", 100)
    with pytest.raises(InputError, match="the limit"):
        load_rows(npz(tmp_path, x=X))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,a,b,label\n7,1.5,2,chèvre\n9,3,-4e1,ox\n", "utf-8"),
        (",a,b,Target\r\n7, 1.5 ,2,chèvre\r\n\r\n9,3,-40,ox\r\n,,,\r\n", "utf-8-sig"),
        ("class;a;b;patient_id\nchèvre;1,5;2;7\nox;3;-40,0;9", "cp1252"),
        ('a\tb\ty\tID\n1.5\t2\t"chèvre"\t7\n3\t-40\tox\t9\n', "utf-16"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    rows = load_rows(tmp_path / "t.csv")
    assert rows.x.tolist() == [[1.5, 2], [3, -40]]
    assert (label_names(rows), rows.ids.tolist()) == (["chèvre", "ox"], ["7", "9"])


def test_a_named_label_column_and_a_split_column(tmp_path):
    (tmp_path / "t.csv").write_text("x,y,kind,split\n1,2,0.0,train\n3,4,1,Train\n5,6,1.0,TEST\n")
    data = as_dataset(load_rows(tmp_path / "t.csv", Schema("kind")))
    assert (data.x_train.tolist(), data.x_test.tolist()) == ([[1, 2], [3, 4]], [[5, 6]])
    assert (data.class_names, data.y_test.tolist()) == (("0", "1"), [1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,label\n", "no rows"),
        ("1.5,2,0\n3,4,1\n", "Add a header"),
        ("a,a,label\n1,2,0\n", "two columns named 'a'"),
        ("a,y,label\n1,2,0\n", "label_column="),
        ("a,label\n1,0\n,1\n", "line 3 has '' in column 'a'"),
        ("a,label\n1,0\n2\n", "line 3 has 1 cell"),
        ("a,label\n1,0\n2,5,1\n", "line 3 has 3 cells"),
        ("x,y,kind\n1,2.5,0\n3,4.5,1\n", "'y' holds measurements"),
        ("a,species\n1,cat\n", "line 2 has 'cat' in column 'species'"),
        ("a,label\n1,0\n2,1\n3,NA\n", "line 4 has no label"),
        ("a;label\n1.000;0\n2,5;1\n", "line 2 has '1.000'"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "t.csv")


def save(root, name, pixels):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(root / name)


def test_an_image_folder_with_parts(tmp_path):
    for row, name in enumerate(["train/cat/a.png", "train/dog/deep/b.PNG", "val/dog/c.bmp"]):
        save(tmp_path, name, PIXELS[row])
    (tmp_path / "train" / "cat" / "._a.png").write_text("a Mac's resource fork")
    (tmp_path / "train" / "cat" / "d.heic").write_text("")
    data = load_dataset(tmp_path)
    np.testing.assert_array_equal(data.x_train, PIXELS[:2])
    np.testing.assert_array_equal(data.x_test, PIXELS[2:3])
    assert (data.class_names, data.y_train.tolist(), data.y_test.tolist()) == (("cat", "dog"), [0, 1], [1])
    assert data.source.endswith("files that are not images were left out: 1")


def test_grey_images_of_several_sizes_need_a_size_and_train_may_be_a_class(tmp_path):
    for row in range(10):
        save(
            tmp_path, f"{['bus', 'train'][row % 2]}/{row}.png", np.full((8, 8 + row), row % 2 * 200, np.uint8)
        )
    with pytest.raises(InputError, match=r"2\.png: is 8×10 pixels.*image_size"):
        load_dataset(tmp_path)
    data = as_dataset(load_rows(tmp_path), 4)
    assert (data.class_names, data.x_train.shape) == (("bus", "train"), (8, 4, 4, 1))
    np.testing.assert_array_equal(data.x_train[:, 0, 0, 0], 200 * data.y_train)


@pytest.mark.parametrize(
    ("tops", "named"),
    [("train test unlabeled", "'unlabeled'"), ("Training Testing", "'Testing', 'Training'")],
)
def test_folders_that_are_no_parts_are_named(tmp_path, tops, named):
    for top in tops.split():
        save(tmp_path, f"{top}/cat/a.png", PIXELS[0])
    with pytest.raises(InputError, match=f"{named} cannot be one. Name the parts train and test"):
        load_rows(tmp_path)


def test_classes_may_hold_folders_and_images_with_any_of_their_endings(tmp_path):
    for name in ("train/day/a.jfif", "festival/day/b.jpe"):
        save(tmp_path, name, PIXELS[0])
    rows = load_rows(tmp_path)
    assert (rows.classes, rows.x[np.arange(2)].shape) == (("festival", "train"), (2, 6, 5, 3))


def test_bad_images_are_named(tmp_path):
    save(tmp_path, "a/1.png", PIXELS[0])
    save(tmp_path, "b/2.png", np.full((6, 5), 40_000, np.uint16))
    with pytest.raises(InputError, match=r"2\.png: has more than 8 bits"):
        load_rows(tmp_path)
    (tmp_path / "b" / "2.png").write_text("not an image")
    with pytest.raises(InputError, match=r"2\.png: cannot be read as an image"):
        load_rows(tmp_path)
    save(tmp_path, "b/2.png", PIXELS[1])
    save(tmp_path, "3.png", PIXELS[2])
    with pytest.raises(InputError, match=r"3\.png: is in no class's folder"):
        load_rows(tmp_path)


def test_framing():
    np.testing.assert_array_equal(Framing(crop=2)(PIXELS[0, :, :4]), PIXELS[0, 2:4, 1:3])
    assert Framing(resize=10)(PIXELS[0]).shape == (12, 10, 3)
    assert Framing(resize=(3, 7))(PIXELS[0]).shape == (3, 7, 3)


@given(st.sampled_from(["own.npz", "t.csv"]), st.floats(0, 1), st.binary(max_size=3), st.booleans())
def test_damage_gives_a_result_or_a_clear_error(tmp_path_factory, name, where, noise, cut):
    folder = tmp_path_factory.mktemp("damaged")
    npz(folder, x=X, y=Y)
    (folder / "t.csv").write_text("a,label\n" + "".join(f"{row},{row % 2}\n" for row in range(20)))
    whole = (folder / name).read_bytes()
    at = int(where * len(whole))
    (folder / name).write_bytes(whole[:at] + noise + (b"" if cut else whole[at + len(noise) :]))
    try:
        data = load_dataset(folder / name)
    except InputError as error:
        assert name in str(error)
    else:
        assert len(data.x_train) == len(data.y_train) > 0
