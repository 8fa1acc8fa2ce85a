"""`Subject`: a model with its past, which is where `unlearn`, `retrain`, `verify` and `audit` all begin."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vestige import __version__
from vestige.api.record import RECORD_FILE, Input, LedgerMark, Record, as_json, environment
from vestige.data.digests import digest
from vestige.data.ids import Listed
from vestige.data.ledger import LEDGER_FILE, Ledger, now
from vestige.data.request import Partition, Request
from vestige.data.rows import Inputs, Rows
from vestige.errors import InputError
from vestige.evidence.classes import Wanted
from vestige.files import PathLike
from vestige.folders import private_twin
from vestige.models.hugging_face.files import is_pretrained, local_folder
from vestige.models.model import Model, Selection, Trainable
from vestige.models.naming import given_classes
from vestige.models.opening import open_model
from vestige.models.options import SCALING, ModelOptions
from vestige.readers.reading import read_outputs
from vestige.unlearning.outcome import Outcome

_INHERITED = SCALING | {
    "label_column",
    "text_column",
    "feature_columns",
    "group_column",
    "class_names",
    "regression",
    "chat",
    "base",
}


@dataclass(frozen=True, repr=False)
class Made(Outcome[object]):
    """A new model with its past, which the next request takes over."""

    opened: Trainable
    record: Record
    ledger: Ledger


@dataclass(frozen=True)
class Subject:
    """A model, with the record beside it if `unlearn` made it.

    Attributes:
        inputs: Its files, by their roles.
        ledger: Its earlier requests, and any that were added since. None where they are not to be found.
        honoured: How many of them it has forgotten.
        names_people: Whether the caller, and not only the record, has named the column of people.
    """

    model: Model
    inputs: dict[str, Input]
    folder: Path | None
    record: Record | None
    ledger: Ledger | None
    honoured: int
    names_people: bool

    @classmethod
    def open(cls, given: object, options: ModelOptions, ledger: PathLike | None = None) -> "Subject":
        folder = _folder_of(given, options)
        record = given.record if isinstance(given, Made) else Record.beside(folder)
        if folder is not None and record is not None and isinstance(given, str | os.PathLike):
            given = _model_in(folder, record, given)
        requests = _ledger(ledger, given, folder, record)
        paths = {"model": given, "weights": options.weights}
        inputs = {role: Input.of(path) for role, path in paths.items() if isinstance(path, str | os.PathLike)}
        hashes = {each for source in inputs.values() for each in source.sha256.values()}
        is_its_record = record is not None and (not hashes or hashes == set(record.written.values()))
        honoured = record.ledger.requests if record and record.ledger and is_its_record else 0
        if isinstance(given, Made) and options.base is None:  # a function, which no record holds
            options = replace(options, base=given.opened.options.base)
        model = open_model(given, _inheriting(options, record, requests), as_stored=True)
        own_mark = LedgerMark.parse(model.mark) if isinstance(model, Trainable) else None
        for mark in filter(None, (record.ledger if record else None, own_mark)):
            if requests:
                _check_ledger(requests, mark, ledger or (folder and private_twin(folder) / LEDGER_FILE))
            else:
                requests = None
        honoured = honoured or (own_mark.requests if own_mark and record is None else 0)
        names_people = options.group_column is not None or options.groups is not None
        return cls(model, inputs, folder, record, requests, honoured, names_people)

    @property
    def trainable(self) -> Trainable:
        if not isinstance(self.model, Trainable):
            raise InputError(
                f"the {self.model.description} cannot be trained. Give a scikit-learn estimator, a booster, "
                "or a PyTorch or Hugging Face model."
            )
        return self.model

    def for_training(self) -> "Subject":
        return replace(self, model=self.trainable.for_training())

    def rows(self, data: Inputs) -> Rows:
        return self.model.labelled(self.model.rows(data))

    def known_ledger(self) -> Ledger:
        if self.ledger is not None:
            return self.ledger
        if self.folder is None or self.record is None:
            raise InputError(
                f"the {self.model.description} has forgotten some rows, but their ledger is not with it, so "
                "they could be trained on again. Name it with --ledger FILE, or give what `unlearn` made: "
                "its folder or, in Python, its whole result."
            )
        raise InputError(
            f"{self.folder / RECORD_FILE} says that this model has forgotten some rows, but their ledger is "
            f"not at {private_twin(self.folder) / LEDGER_FILE}, so they could be trained on again. Name it "
            "with --ledger FILE. If there is none, make one from their ids with `vestige request`."
        )

    def earlier(self, rows: Rows) -> Partition:
        """The requests so far, laid over these rows."""
        record, folder = self.record if self.ledger is None else None, self.folder
        if record and folder and record.format == 1 and (ledger := _from_format_1(record, folder, rows)):
            return Partition(rows, ledger, len(ledger))
        return Partition(rows, self.known_ledger(), self.honoured)

    def succeeded_by(self, model: Trainable, folder: Path | None, record: Record) -> "Subject":
        """A model that was just made from this one, and is all that is in the folder."""
        files = [] if folder is None else list(folder.iterdir())
        inputs = {"model": Input.of(files[0] if len(files) == 1 else files[0].parent)} if files else {}
        return replace(self, model=model, inputs=inputs, record=record)

    def partition(
        self, data: Inputs, classes: Wanted | None, ids: Listed | None, *, may_be_gone: bool = False
    ) -> Partition:
        request = Request(() if classes is None else classes, ids, self.names_people, may_be_gone)
        return request.resolve(self.earlier(self.rows(data)))

    def entered(self, data: Inputs, classes: Wanted, ids: Listed | None, path: PathLike) -> Partition:
        """The partition, with its request written to this ledger too, which may be a gate's."""
        partition = self.partition(data, classes, ids)
        training_sets(partition)  # a request that is refused is not entered
        known = self.known_ledger()
        if len(partition.ledger) == len(known):
            return partition
        added = partition.ledger.entries[-1]
        return replace(partition, ledger=Ledger.extend(path, lambda newest: newest.added(added)))

    def record_of(
        self, outcome: Outcome[Trainable], ledger: Ledger, data: Rows | None, **facts: object
    ) -> Record:
        """The record of a model that was made from this one."""
        given = self.model.options.given()
        options = {name: value for name, value in given.items() if name in _INHERITED}
        names = given_classes(self.model.options)
        if not names and data is not None and not data.classes.are_numbers and self.model.classes.are_numbers:
            names = data.classes  # later data may lack a class
        options |= {"class_names": names} if names else {}
        schema = self.model.schema
        if data is not None and data.features and not (schema.features or schema.texts or schema.raw):
            options["feature_columns"] = data.features  # later data may have them in another order
        inputs = dict(self.inputs)
        if isinstance(base := options.pop("base", None), str | os.PathLike):
            options["base"], inputs["base"] = _without_home(base), Input.of(base)
        if data is not None and data.source != "data":
            inputs["data"] = Input(name=(name := Path(data.source).name), sha256={name: digest(data)})
        fields = {
            "version": __version__,
            "date": now(),
            "inputs": inputs,
            "forgotten": list(dict.fromkeys(name for entry in ledger.entries for name in entry.classes)),
            **{name: getattr(outcome, name) for name in ("method", "seed", "changed")},
            "settings": as_json(outcome.settings),
            "recipe": None if (recipe := outcome.model.recipe) is None else as_json(recipe),
            "options": as_json(options),
            "environment": environment(),
            "ledger": LedgerMark.of(ledger),
            "earlier": [] if self.record is None else self.record.history(),
            "notes": outcome.notes,
        }
        return Record.model_validate(fields | facts)


def training_sets(partition: Partition) -> tuple[Selection, Selection]:
    """The rows to retain and to forget."""
    rows = partition.rows
    if not partition.pending:
        raise InputError("say what to forget: --forgotten CLASS, or --forget-ids FILE for people or rows.")
    if not partition.retain.any():
        raise InputError(f"{rows.source}: no training row would be left. Give the retained rows too.")
    if partition.pending[-1].ids and (partition.erased & ~rows.trained).any() and not partition.forget.any():
        raise InputError(
            f"{rows.source}: none of the rows to forget is a training row. To keep them out of later "
            "training, enter the request with `vestige request`."
        )
    retain, forget = np.flatnonzero(partition.retain), np.flatnonzero(partition.forget)
    return Selection(rows, retain), Selection(rows, forget)


def _folder_of(given: object, options: ModelOptions) -> Path | None:
    """Where its record would be."""
    if options.weights is not None:
        return Path(options.weights).resolve().parent
    if not isinstance(given, str | os.PathLike):
        return None
    if is_pretrained(given):
        return local_folder(given).resolve()
    return Path(given).resolve().parent if Path(given).is_file() else None


def _model_in(folder: Path, record: Record, given: PathLike) -> PathLike:
    """A folder that `unlearn` wrote stands for the model of a table in it."""
    files = [Path(name).name for name in record.written]
    if not Path(given).is_dir() or len(files) != 1 or any(folder.glob("*config.json")):
        return given
    # A record may come from anyone, so the code that it names is not run.
    if files[0].endswith(".safetensors"):
        raise InputError(
            f"{given}: holds only weights. Give module:function, with --weights {Path(given, files[0])}."
        )
    return Path(given, files[0])


def _ledger(
    path: PathLike | None, given: object, folder: Path | None, record: Record | None
) -> Ledger | None:
    if path is None and isinstance(given, Made):
        return given.ledger
    if path is None:
        if folder is None or record is None or (record.format > 1 and record.ledger is None):
            return Ledger()
        if not (path := private_twin(folder) / LEDGER_FILE).is_file():
            return None
    return Ledger.read(path)


def _check_ledger(ledger: Ledger, mark: LedgerMark, path: PathLike | None) -> None:
    if len(ledger) < mark.requests:
        raise InputError(
            f"{path}: has only {len(ledger):,} of the {mark.requests:,} requests that the model's record "
            "counts. It is an old copy, or lines were lost. Name the newest with --ledger."
        )
    if ledger.entries[mark.requests - 1].hash != mark.head:
        raise InputError(
            f"{path}: is not this model's ledger: its requests are not those that the model's record marks. "
            "If both are in use, keep the model's, and add what it lacks with `vestige request`."
        )


def _inheriting(options: ModelOptions, record: Record | None, ledger: Ledger | None) -> ModelOptions:
    """Nothing need be said twice: what the caller leaves open is as it was for the last request."""
    columns = [
        entry.column
        for entry in (ledger.entries if ledger else ())
        if entry.kind == "people" and entry.column
    ]
    earlier: dict[str, object] = {"group_column": columns[-1]} if columns else {}
    if record is not None:
        earlier |= {name: value for name, value in record.options.items() if name in _INHERITED}
        earlier |= {} if record.recipe is None else {"recipe": record.recipe}
    if isinstance(size := earlier.get("resize"), list):
        earlier["resize"] = tuple(size)
    if ":" in str(earlier.get("base", "")):  # code, which the caller must name
        del earlier["base"]
    return replace(options, **{name: value for name, value in earlier.items() if name not in options.given()})  # type: ignore[arg-type]


def _without_home(base: PathLike) -> str:
    """A hub name as it is, and a folder from the working folder, as the record names none above that."""
    path, here = Path(base), Path.cwd()
    if not path.is_dir():
        return os.fspath(base)
    inside = path.resolve().is_relative_to(here)
    return f"./{path.resolve().relative_to(here).as_posix() if inside else path.resolve().name}"


def _from_format_1(record: Record, folder: Path, rows: Rows) -> Ledger | None:
    """That format kept no ledger. Its classes are in the record, and its ids in the outputs of its audit."""
    request = Request(record.forgotten, may_be_gone=True, date=record.date)
    if not record.forgotten:
        if not (path := folder / "audit" / "unlearned.npz").is_file():
            return None
        outputs = read_outputs(path)
        forget, groups, ids = outputs.split == "forget", outputs.groups, outputs.row_ids()
        if groups is not None and set(groups[forget].tolist()).isdisjoint(groups[~forget].tolist()):
            if rows.groups is None:
                raise InputError(
                    f"{folder}: has forgotten some people. Name their column with --group-column."
                )
            request = replace(request, ids=groups[forget], people=True)
        elif rows.ids is not None:
            request = replace(request, ids=ids[forget])
        elif digest(rows) in record.inputs["data"].sha256.values():  # so the rows' numbers still hold
            rows = replace(
                rows,
                split=np.where(np.isin(np.arange(len(rows)), ids[forget].astype(int)), "forget", "train"),
            )
        else:
            return None
    return request.resolve(Partition(rows, Ledger(), 0)).ledger
