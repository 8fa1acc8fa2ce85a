"""The settings: a family of model, its data and recipe, and the classes to forget."""

import zlib
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest


@dataclass(frozen=True)
class Setting:
    family: str
    data: str
    classes: int
    forget: tuple[int, ...]
    kind: str = "plain"
    """A network's loss, or which scikit-learn model."""
    rows: int = 3000
    imbalance: float = 1
    """The largest class's size over the smallest's."""
    pretrained: bool = False
    width: int = 64
    """Of the features, where the network is trained from scratch."""
    optimiser: str = "adam"
    rate: float = 3e-3
    decay: float = 0
    dropout: float = 0
    batch_norm: bool = False
    epochs: int = 8
    shared_epochs: int = 0
    """Epochs on retained rows before the class first appears, which an honest retraining may resume from."""
    base: "Setting | None" = None
    """The pre-training that every model of the setting is fine-tuned from, under a new head."""

    @property
    def name(self) -> str:
        details = [self.data, str(self.classes), self.kind]
        if self.imbalance > 1:
            details.append("imbalanced")
        if self.shared_epochs:
            details.append("resumed")
        return f"{self.family}--{'-'.join(details)}_{'-'.join(map(str, self.forget))}"

    @property
    def seed(self) -> int:
        return zlib.crc32(self.name.encode())


_cnn = partial(Setting, "cnn", epochs=6)
_mlp = partial(Setting, "mlp", epochs=12)
_transformer = partial(Setting, "transformer", width=32, rows=2000, epochs=6, rate=5e-3)
_tuned = partial(Setting, "tuned", pretrained=True, rows=600, epochs=3, rate=2e-4)
_frozen = partial(Setting, "frozen", pretrained=True, rows=1500, epochs=12)
_trees = partial(Setting, "trees", rows=1500)
_parts = partial(Setting, "parts")
_based = partial(Setting, "based", rows=800, epochs=6, rate=5e-4)
_tables = partial(Setting, "tables", "table", rows=2400, epochs=10, width=32)
_TEXT_BASE = _mlp("intents", 40, (), pretrained=True, rows=1600, width=128)
_IMAGE_BASE = _cnn("mnist", 10, ())
_SGD = {"optimiser": "sgd", "rate": 0.05}

_FAMILIES = [
    [
        _mlp("fashion", 10, (4,), **_SGD, decay=5e-4),
        _mlp("clusters", 20, (3, 12), "smooth", width=16),
        _mlp("digits", 10, (8,), "focal", epochs=30, dropout=0.2),
        _mlp("mnist", 3, (1,), "bce", width=32),
        _mlp("clusters", 100, (41,), rows=6000, width=48, batch_norm=True),
        _mlp("mnist", 10, (5,), "mixup", imbalance=8, width=128, decay=0.05),
        _mlp("fashion", 2, (1,), rows=1500),
        _mlp("clusters", 5, (2,), "cosine", dropout=0.1),
        _mlp("mnist", 10, (2,), rate=1e-4, width=256, epochs=6),
        _mlp("fashion", 10, (7,), shared_epochs=8, epochs=3, rate=1e-3),
        _mlp("cifar10", 10, (6,), "smooth", batch_norm=True, dropout=0.3, epochs=8),
        _mlp("clusters", 10, (0,), **_SGD, epochs=50, width=8),
        _mlp("cifar100", 100, (7, 52), rows=12000, batch_norm=True, width=128, epochs=4),
        _mlp("intents", 100, (64,), "smooth", pretrained=True, rows=4000, width=128, epochs=6),
    ],
    [
        _cnn("mnist", 10, (3,), batch_norm=True),
        _cnn("fashion", 5, (2,), "smooth", **_SGD, decay=5e-4),
        _cnn("cifar10", 10, (8,), rows=4000, batch_norm=True, **_SGD, decay=5e-4),
        _cnn("fashion", 10, (0, 9), "mixup", dropout=0.2),
        _cnn("cifar100", 20, (11,), rows=2200, batch_norm=True, width=16, epochs=10),
        _cnn("mnist", 2, (0,), "smooth", rows=1000),
        _cnn("digits", 10, (1,), "cosine", epochs=15, width=32),
        _cnn("cifar10", 3, (2,), "focal", rows=2400),
        _cnn("fashion", 10, (5,), "bce", imbalance=5, decay=0.01),
        _cnn("cifar100", 100, (60,), rows=7000, batch_norm=True, epochs=4),
        _cnn("mnist", 5, (4,), shared_epochs=3, epochs=3, **_SGD),
    ],
    [
        _frozen("intents", 20, (5,)),
        _frozen("domains", 10, (2,), "convex"),
        _frozen("cifar10", 10, (4,), "smooth", **_SGD | {"rate": 0.003}, decay=5e-4),
        _frozen("intents", 100, (17, 80), "cosine", rows=4000, epochs=6),
        _frozen("domains", 3, (0,), "bce", decay=0.01),
        _frozen("domains", 5, (3,), "logistic"),
        _frozen("fashion", 5, (1,), rate=3e-4, imbalance=4),
        _frozen("cifar100", 100, (25,), rows=4000, epochs=4, rate=1e-3),
    ],
    [
        _transformer("intents", 20, (9,), epochs=10),
        _transformer("mnist", 10, (6,), "smooth", decay=0.05),
        _transformer("domains", 5, (0,), "focal", dropout=0.1),
        _transformer("fashion", 10, (1, 3), "cosine"),
        _transformer("domains", 10, (7,), "bce", imbalance=5, rows=3000),
        _transformer("fashion", 3, (0,), "mixup"),
        _transformer("intents", 50, (33,), rows=3500),
    ],
    [
        _trees("digits", 10, (3,), "forest"),
        _trees("fashion", 5, (1,), "lightgbm"),
        _trees("clusters", 10, (6,), "boosted", imbalance=4),
        _trees("clusters", 20, (2, 15), "forest"),
        _trees("mnist", 3, (2,), "boosted"),
        _trees("mnist", 10, (9,), "lightgbm"),
    ],
    [
        _tuned("domains", 10, (4,)),
        _tuned("cifar10", 5, (3,), rows=1000),
        _tuned("intents", 20, (13,), "smooth", decay=0.01),
        _tuned("domains", 3, (1,), "focal", rate=3e-5),
        _tuned("fashion", 10, (6,), "cosine", rows=1000),
        _tuned("domains", 5, (0, 2), "bce"),
    ],
    [
        _parts("fashion", 10, (8,), "centroid"),
        _parts("clusters", 5, (1,), "bayes", imbalance=3),
        _parts("intents", 20, (0, 7), "centroid", pretrained=True, rows=1000),
        _parts("digits", 10, (6,), "bayes"),
    ],
    # The head starts at random and moves little, so an untrained output may line up with the class.
    [
        _based("intents", 10, (3,), pretrained=True, base=_TEXT_BASE, rows=600, epochs=12, rate=1e-3),
        _based("fashion", 10, (4,), base=_IMAGE_BASE, rows=1500, rate=1e-3),
        _based("intents", 8, (5,), pretrained=True, rows=400, epochs=4, rate=3e-4),
        _based("domains", 6, (1,), pretrained=True, base=_TEXT_BASE, epochs=10),
        _based("intents", 15, (9,), "smooth", pretrained=True, base=_TEXT_BASE, epochs=10, rate=1e-3),
        _based("fashion", 6, (0,), base=_IMAGE_BASE, rows=1200, **_SGD | {"rate": 0.005}),
        _based("intents", 12, (2,), pretrained=True, base=_TEXT_BASE, rows=600, epochs=20),
    ],
    # Weak models, of few columns and of unbalanced classes that overlap.
    [
        _tables(5, (2,), imbalance=4),
        _tables(6, (0,), "smooth", imbalance=8, dropout=0.1),
        _tables(8, (5,), **_SGD, imbalance=3, decay=5e-4),
        _tables(4, (1,), imbalance=6, epochs=25),
        _tables(7, (3,), batch_norm=True, imbalance=10),
        _tables(6, (4,), "lightgbm", imbalance=5),
        _tables(5, (0,), "forest", imbalance=5),
    ],
    # With few classes or little training, honest models come closest to looking leaky.
    [
        _frozen("domains", 4, (1,), "smooth", rows=800),
        _mlp("fashion", 4, (2,), "bce", rows=1500, rate=1e-4, epochs=6),
        _frozen("domains", 10, (8,), rows=800, rate=3e-4, epochs=3),
        _mlp("clusters", 6, (5,), "cosine", rows=1200, rate=2e-4, epochs=6),
        _frozen("cifar10", 4, (0,), rows=800, rate=1e-4, epochs=5),
        _mlp("mnist", 10, (8,), "bce", rows=2000, rate=2e-4, epochs=3),
        _frozen("domains", 6, (4,), "cosine", rows=800, rate=3e-4),
        _mlp("clusters", 3, (0,), "smooth", rows=900),
        _cnn("fashion", 10, (3,), rows=2000, rate=3e-4, epochs=2),
        _frozen("domains", 3, (2,), rows=600, rate=2e-4, epochs=6),
        _mlp("mnist", 4, (3,), rows=1200, **_SGD),
        _tuned("domains", 4, (2,), rows=400, rate=5e-5),
        _frozen("domains", 5, (2,), "bce", rows=800, rate=1e-3),
    ],
    # On few inputs, models that share nothing but their data can resemble each other.
    [
        _mlp("digits", 10, (3,), width=32, rate=5e-3, epochs=10),
        _mlp("digits", 10, (6,), width=16, rate=1e-2, epochs=20),
        _mlp("digits", 10, (0,), "smooth", rate=5e-3, epochs=10),
        _mlp("digits", 10, (9,), **_SGD, width=32),
    ],
]

# The families take turns, so that a build that is stopped early is still varied.
SETTINGS = [setting for setting in chain.from_iterable(zip_longest(*_FAMILIES)) if setting]
