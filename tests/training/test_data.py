import colorsys

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from tiny_models import Rows, whole
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset

from vestige import InputError
from vestige.training.augment import crop_and_flip, jitter, rotate, shift_hue
from vestige.training.data import Data, as_data
from vestige.training.devices import seeded

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 10, 12, 3), dtype=np.uint8)
CHANNELS_FIRST = torch.from_numpy(IMAGES).permute(0, 3, 1, 2)
X, Y = torch.arange(20.0).view(10, 2), torch.arange(10) % 3


@pytest.mark.parametrize("images", [IMAGES, CHANNELS_FIRST])
def test_images_are_scaled_and_normalised_by_channel(images):
    mean, std = (0.1, 0.2, 0.3), (0.5, 0.25, 2.0)
    x = whole(Data.from_arrays(images, range(6), mean=mean, std=std)).x
    np.testing.assert_allclose(x, ((IMAGES / 255 - mean) / std).transpose(0, 3, 1, 2), atol=1e-6)
    assert x.is_contiguous()  # a user's model may call .view


def test_batch_crop_and_flip_equals_pillow():
    top, left = torch.tensor([0, 8, 4, 1, 7, 3]), torch.tensor([8, 0, 4, 2, 5, 0])
    mirror = torch.tensor([True, False, True, False, True, True])
    for image, found, y, x, flipped in zip(
        IMAGES,
        crop_and_flip(CHANNELS_FIRST, top, left, mirror),
        top.tolist(),
        left.tolist(),
        mirror,
        strict=True,
    ):
        expected = ImageOps.expand(Image.fromarray(image), 4).crop((x, y, x + 12, y + 10))
        assert np.array_equal(found.permute(1, 2, 0), ImageOps.mirror(expected) if flipped else expected)


def test_every_shift_and_both_sides_are_drawn():
    image = np.zeros((3000, 9, 10), np.uint8)
    image[:, 4, 4], image[:, 4, 5] = 255, 100
    with seeded(0):
        (batch,) = Data.from_arrays(image, np.zeros(3000), augment="crop-flip").batches(3000, training=True)
    assert len(batch.x.unique(dim=0)) == 9 * 9 * 2


def test_colour_jitter_equals_pillow():
    factors = torch.tensor([[1.2] * 6, [0.8] * 6, [1.1] * 6])
    expected = Image.fromarray(IMAGES[0])
    for change, factor in (
        (ImageEnhance.Brightness, 1.2),
        (ImageEnhance.Contrast, 0.8),
        (ImageEnhance.Color, 1.1),
    ):
        expected = change(expected).enhance(factor)
    found = jitter(CHANNELS_FIRST / 255, *factors)[0].permute(1, 2, 0) * 255
    np.testing.assert_allclose(found, np.asarray(expected), atol=3)  # Pillow rounds down after each step


def test_hue_shift_equals_colorsys():
    found = shift_hue(CHANNELS_FIRST[:1] / 255, torch.tensor([-0.1]))[0].permute(1, 2, 0).reshape(-1, 3)
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in IMAGES[0].reshape(-1, 3) / 255]
    np.testing.assert_allclose(
        found, [colorsys.hsv_to_rgb((h - 0.1) % 1, s, v) for h, s, v in hsv], atol=1e-5
    )


def test_rotation_equals_pillow():
    found = rotate(CHANNELS_FIRST[:1].float(), torch.tensor([15.0]))[0].permute(1, 2, 0)
    assert np.array_equal(found, Image.fromarray(IMAGES[0]).rotate(15))


@pytest.mark.parametrize("augment", ["crop-flip", "crop-flip-jitter"])
@pytest.mark.parametrize("channels", [1, 3])
def test_only_training_batches_are_augmented(augment, channels):
    data = Data.from_arrays(IMAGES[..., :channels], range(6), augment=augment)
    with seeded(0):
        (changed,) = data.batches(6, training=True)
    assert torch.equal(next(data.batches(6)).x, CHANNELS_FIRST[:, :channels] / 255)
    assert not torch.equal(changed.x, data.take(changed.rows).x)
    assert 0 <= changed.x.min() <= changed.x.max() <= 1


@pytest.mark.parametrize(("size", "sizes"), [(4, [4, 4, 2]), (3, [3, 3, 4]), (50, [10])])
def test_an_epoch_drops_no_row_and_leaves_none_alone(size, sizes):
    batches = list(as_data((X, Y)).batches(size, training=True))
    x, y, rows = map(torch.cat, zip(*batches, strict=True))
    assert [len(batch.x) for batch in batches] == sizes
    assert sorted(rows.tolist()) == list(range(10))
    assert torch.equal(x, X[rows]) and torch.equal(y, Y[rows])


@pytest.mark.parametrize(
    "given",
    [
        (X.double().numpy(), Y.tolist()),
        (X, Y[:, None].float()),
        TensorDataset(X, Y),
        Rows(X.numpy(), Y),
        list(zip(X, Y, strict=True)),
        Subset(Rows(X.flip(0), Y.flip(0)), range(9, -1, -1)),
        DataLoader(Rows(X, Y), batch_size=3, shuffle=True),
        as_data((X[:4], Y[:4])) + as_data(Rows(X[4:], Y[4:])),
    ],
)
def test_every_form_gives_the_same_rows(given):
    data = as_data(given).subset([7, 0, 5, 2])
    assert torch.equal(whole(data).x, X[[7, 0, 5, 2]])
    assert whole(data).y.tolist() == data.labels.tolist() == [1, 0, 2, 2]


def test_rows_follow_the_models_device_and_precision():
    assert whole(as_data((X, Y)).for_model(nn.Linear(2, 2).double())).x.dtype == torch.float64
    data = Data.from_arrays(IMAGES, range(6), augment="crop-flip")
    batch = next(data.for_model(nn.Linear(2, 2, device="meta")).batches(4, training=True))
    assert [part.device.type for part in batch] == ["meta"] * 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((X, Y[:9]), "9 labels"),
        ((X, torch.eye(10)), "one class index a row"),
        ((X, Y - 1), "one is -1"),
        ((X, Y / 2), "one is 0.5"),
        ((X, ["cat"] * 10), "no class .cat."),
        ((X.where(X != 9, torch.nan), Y), "row 4"),
        (X, "an .inputs, labels. pair"),
        (DataLoader(Rows(X, Y), sampler=[0, 1]), "own sampler"),
        (Rows([Image.new("L", (2, 2))] * 10, Y), "Add a transform"),
        (Rows([torch.zeros(size) for size in range(10)], Y), "differ in shape"),
    ],
)
def test_bad_data_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        whole(as_data(given))


def test_endless_batches_of_no_rows_are_refused():
    with pytest.raises(InputError, match="no rows"):
        next(Data.from_arrays(np.zeros((2, 3)), [0, 1]).subset([]).endless(4))
