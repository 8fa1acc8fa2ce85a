import gzip
import hashlib
import io
import socket
import struct
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from vestige import InputError
from vestige.data import download, loading
from vestige.data.catalogue import OFFICIAL
from vestige.data.loading import load_dataset, locate_dataset

DEBIAN = Path("/usr/share/datasets/fashion-mnist")


def md5(contents):
    return hashlib.md5(contents).hexdigest()


def images(official, rows, seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % len(official.class_names))
    return rng.integers(0, 256, (rows, *official.shape), dtype=np.uint8), labels


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        (folder / name).write_bytes(contents)


def assert_holds(data, train, test):
    for found, expected in zip(
        (data.x_train, data.y_train, data.x_test, data.y_test), train + test, strict=True
    ):
        np.testing.assert_array_equal(found, expected)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """A folder on a local server, at which every data set's address is pointed."""
    folder = tmp_path / "served"
    folder.mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    for name, official in OFFICIAL.items():
        monkeypatch.setitem(OFFICIAL, name, replace(official, url=f"http://127.0.0.1:{server.server_port}/"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(loading, "cache_folder", lambda: tmp_path / "cache")
    yield folder
    server.shutdown()
    server.server_close()


@pytest.fixture
def mnist(monkeypatch):
    """A tiny MNIST in the official form: its rows, its files and the same files packed."""
    official = OFFICIAL["mnist"]
    train, test = images(official, 30, 0), images(official, 10, 1)
    files = {}
    for prefix, (x, y) in (("train", train), ("t10k", test)):
        files[f"{prefix}-images-idx3-ubyte"] = struct.pack(">4I", 2051, len(x), 28, 28) + x.tobytes()
        files[f"{prefix}-labels-idx1-ubyte"] = struct.pack(">2I", 2049, len(y)) + bytes(y.tolist())
    packed = {f"{name}.gz": gzip.compress(contents) for name, contents in files.items()}
    tiny = replace(
        official,
        downloads={name: md5(packed[name]) for name in official.downloads},
        train={name: md5(files[name]) for name in official.train},
        test={name: md5(files[name]) for name in official.test},
        rows=(30, 10),
    )
    monkeypatch.setitem(OFFICIAL, "mnist", tiny)
    return train, test, files, packed


def test_downloads_once(mnist, served, tmp_path, capfd):
    train, test, _, packed = mnist
    write(served, packed)
    assert locate_dataset("mnist") is None
    assert_holds(load_dataset("mnist"), train, test)
    assert locate_dataset("mnist", download=False) == tmp_path / "cache" / "mnist"
    out, err = capfd.readouterr()
    assert (out, len(err.splitlines())) == ("", 4)


def test_a_truncated_download_leaves_no_file_and_can_be_retried(mnist, served, tmp_path):
    train, test, _, packed = mnist
    name = "t10k-images-idx3-ubyte.gz"
    write(served, {**packed, name: packed[name][:-100]})
    with pytest.raises(InputError, match=f"{name}: the download is truncated"):
        load_dataset("mnist", tmp_path / "data")
    kept = {path.name for path in (tmp_path / "data" / "mnist").iterdir()}
    assert kept == {"train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"}
    write(served, packed)
    assert_holds(load_dataset("mnist", tmp_path / "data"), train, test)


def test_missing_data_says_where_to_put_it(tmp_path):
    with pytest.raises(InputError, match=r"download failed \(404.*put it in .*cifar10"):
        load_dataset("cifar10", tmp_path)
    with pytest.raises(InputError, match=r"Put cifar-10-binary\.tar\.gz from .* in .*cifar10"):
        locate_dataset("cifar10", tmp_path, download=False)
    with pytest.raises(InputError, match="Did you mean 'cifar10'"):
        locate_dataset("cifar-10")


@pytest.mark.parametrize("inner", ["MNIST/raw", "mnist", "."])
@pytest.mark.parametrize("form", [2, 3], ids=["unpacked", "packed"])
def test_reads_idx_files_where_other_tools_leave_them(mnist, tmp_path, inner, form):
    write(tmp_path / inner, mnist[form])
    assert_holds(load_dataset("mnist", tmp_path, download=False), *mnist[:2])


def test_idx_files_of_another_data_set_or_cut_short_are_refused(mnist, tmp_path):
    packed = mnist[3]
    write(tmp_path, packed)
    with pytest.raises(InputError, match="from another data set"):
        load_dataset("fashion-mnist", tmp_path)
    write(tmp_path, {"train-images-idx3-ubyte.gz": packed["train-images-idx3-ubyte.gz"][:500]})
    with pytest.raises(InputError, match=r"train-images-idx3-ubyte\.gz: is damaged"):
        load_dataset("mnist", tmp_path)


def python2_batch(x, y, label_key):
    """The opcodes with which Python 2 pickled a dictionary of an array and lists."""

    def text(value):
        return b"U" + bytes([len(value)]) + value

    def numbers(values):
        return b"](" + b"".join(b"K" + bytes([value]) for value in values) + b"e"

    pixels = x.transpose(0, 3, 1, 2).tobytes()
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K"
        + bytes([len(x)])
        + b"M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
        + b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T"
        + struct.pack("<i", len(pixels))
        + pixels
        + b"tb"
    )
    labels = text(label_key) + b"q\x04" + numbers(y) + text(b"coarse_labels") + numbers(y // 5)
    return b"\x80\x02}q\x01(" + labels + text(b"data") + array + text(b"filenames") + b"]u."


def tar_of(files, folder):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
        for file, contents in files.items():
            member = tarfile.TarInfo(f"{folder}/{file}")
            member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))
    return buffer.getvalue()


@pytest.fixture(params=["cifar10", "cifar100"])
def cifar(request, monkeypatch):
    """A tiny CIFAR: its name and rows, and its files in each of the published forms."""
    name, official = request.param, OFFICIAL[request.param]
    train, test = images(official, 100, 0), images(official, 100, 1)
    count = len(official.train)
    batches = dict(zip(official.train, zip(*(np.split(a, count) for a in train), strict=True), strict=True))
    batches |= dict.fromkeys(official.test, test)
    pickled, binary = {}, {}
    for batch, (x, y) in batches.items():
        pickled[batch] = python2_batch(x, y, b"labels" if name == "cifar10" else b"fine_labels")
        labels = [y] if name == "cifar10" else [y // 5, y]
        records = np.column_stack([*labels, x.transpose(0, 3, 1, 2).reshape(len(x), -1)])
        binary[f"{batch}.bin"] = records.astype(np.uint8).tobytes()
    archive = dict.fromkeys(official.downloads, tar_of(binary, official.folders[1]))
    also = dict.fromkeys(official.also_packed, tar_of(pickled, official.folders[0]))
    tiny = replace(
        official,
        downloads={file: md5(contents) for file, contents in archive.items()},
        also_packed={file: md5(contents) for file, contents in also.items()},
        train={batch: md5(pickled[batch]) for batch in official.train},
        test={batch: md5(pickled[batch]) for batch in official.test},
        rows=(100, 100),
    )
    monkeypatch.setitem(OFFICIAL, name, tiny)
    return name, train, test, pickled, binary, archive | also


def test_every_form_of_cifar_gives_the_same_rows(cifar, served, tmp_path):
    name, train, test, pickled, binary, archive = cifar
    write(tmp_path / "python" / OFFICIAL[name].folders[0], pickled)
    write(tmp_path / "binary" / OFFICIAL[name].folders[1], binary)
    write(served, archive)
    loaded = [load_dataset(name, tmp_path / folder) for folder in ("python", "binary", "downloaded")]
    write(tmp_path / "packed", {file: archive[file] for file in OFFICIAL[name].also_packed})
    loaded.append(load_dataset(name, tmp_path / "packed", download=False))
    for data in loaded:
        assert_holds(data, train, test)
    assert len({data.digest for data in loaded}) == 1


def test_a_download_says_what_it_fetches_and_its_size(mnist, served, tmp_path, capsys):
    write(served, mnist[3])
    loading.load_rows("mnist", data_dir=tmp_path / "quiet", progress=False)
    assert capsys.readouterr().err == ""
    load_dataset("mnist", tmp_path / "[red]")
    size = len(mnist[3]["train-images-idx3-ubyte.gz"]) / 1000
    line = (
        f"Downloading {OFFICIAL['mnist'].url}train-images-idx3-ubyte.gz ({size:.1f} kB) to {tmp_path}/[red]"
    )
    assert line in capsys.readouterr().err


def test_a_silent_server_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        monkeypatch.setitem(OFFICIAL, "mnist", replace(OFFICIAL["mnist"], url=url))
        with pytest.raises(InputError, match=r"no answer for 0\.05 seconds.*fetch it yourself"):
            load_dataset("mnist", tmp_path)


def test_altered_cifar_files_are_refused(cifar, tmp_path):
    name, _, _, pickled, binary, _ = cifar
    batch = next(iter(pickled))
    write(tmp_path / "python", {**pickled, batch: b"cbuiltins\nprint\n(U\x02hitR."})
    with pytest.raises(InputError, match="checksum is not the official one"):
        load_dataset(name, tmp_path / "python")
    whole = binary[f"{batch}.bin"]
    for contents, message in ((whole[:-7], "truncated"), (whole[: len(whole) // 2], "images of each class")):
        write(tmp_path / "binary", {**binary, f"{batch}.bin": contents})
        with pytest.raises(InputError, match=message):
            load_dataset(name, tmp_path / "binary")


@pytest.mark.parametrize("file", ["cifar10.npz", "cifar10-subset.npz"])
def test_a_subset_is_never_passed_off_as_the_whole(tmp_path, file):
    official = OFFICIAL["cifar10"]
    (x_train, y_train), (x_test, y_test) = images(official, 20, 0), images(official, 10, 1)
    np.savez(tmp_path / file, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    data = load_dataset("cifar10", tmp_path)
    assert (data.name, data.subset, data.class_names[3]) == ("cifar10-subset", True, "cat")
    assert str(data).startswith("cifar10-subset (not the whole data set): 20 training and 10 test rows")
    (tmp_path / file).rename(tmp_path / "cifar100.npz")
    with pytest.raises(InputError, match="does not have the classes of cifar100"):
        load_dataset("cifar100", tmp_path)


def test_a_whole_npz_equals_the_official_files(mnist, tmp_path):
    (x_train, y_train), (x_test, y_test), files, _ = mnist
    write(tmp_path / "official", files)
    np.savez(
        tmp_path / "mnist.npz", x_train=x_train[..., 0], y_train=y_train, x_test=x_test[..., 0], y_test=y_test
    )
    data = load_dataset("mnist", tmp_path)
    assert (data.name, data.subset) == ("mnist", False)
    assert data.digest == load_dataset("mnist", tmp_path / "official").digest


@pytest.mark.skipif(not DEBIAN.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
def test_finds_debians_fashion_mnist():
    data = load_dataset("fashion-mnist", download=False)
    assert (data.x_train.shape, data.input_shape) == ((60_000, 28, 28, 1), (1, 28, 28))
    assert [data.class_names[label] for label in data.y_test[:3]] == ["Ankle boot", "Pullover", "Trouser"]


def test_reads_a_real_subset(shared_data):
    data = load_dataset("cifar100", shared_data / "images")
    assert (data.name, data.x_test.shape) == ("cifar100-subset", (3000, 32, 32, 3))


def test_digits_hold_out_a_fifth_of_each_class():
    data = load_dataset("digits")
    assert (len(data.y_train), len(data.y_test), data.x_train.max()) == (1438, 359, 255)
    assert set(np.bincount(data.y_test)) <= {35, 36, 37}
