"""The study file's schema. docs/study-file.md describes every key."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_serializer,
    field_validator,
    model_validator,
)

from vestige.results.study import Better, Condition, Forgets

FORMAT = 1

Size = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, le=1)]
OpenShare = Annotated[float, Field(gt=0, lt=1)]
Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
Listed = BeforeValidator(lambda given: given if isinstance(given, list) else [given])
Used = BeforeValidator(lambda given: {"use": given} if callable(given) else given)
Finite = Annotated[float, Field(allow_inf_nan=False)]


class StrictSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, ser_json_inf_nan="strings")

    @field_validator("*")
    @classmethod
    def _no_repeats(cls, value: object) -> object:
        if isinstance(value, list) and (twice := [each for each in value if value.count(each) > 1]):
            raise ValueError(f"{twice[0]!r} is listed twice")
        return value


class DataSection(StrictSection):
    name: Annotated[str, Field(min_length=1)]
    train_rows: Size | None = None
    test_rows: Size | None = None
    validation: Annotated[float, Field(ge=0, lt=1)] = 0.1
    augment: Literal["none", "crop-flip", "crop-flip-jitter"] = "none"
    label_column: str | None = None
    text_column: Annotated[list[str], Listed] = []
    group_column: str | None = None
    classes: list[Name] = []
    image_size: Size | None = None
    mean: Annotated[tuple[Finite, ...], Field(strict=False), Listed] = ()
    std: Annotated[tuple[Finite, ...], Field(strict=False), Listed] = ()
    default_scaling: bool = False


class NetworkSection(StrictSection):
    name: str
    width: Size | None = None
    norm: Literal["batch", "group"] = "batch"
    arguments: dict[str, JsonValue] = {}
    weights: str | None = None
    pretrained: str | None = None
    trainable: list[str] = []


class RandomGroups(StrictSection):
    count: Size
    size: Annotated[int, Field(ge=2)]


class ClassOptions(StrictSection):
    """How forgotten classes are judged, be they named under [classes] or by a request."""

    search_each: bool = False
    references: Size = 3
    imbalance: list[Share] = []
    test_sizes: list[Share] = []
    membership_rows: Annotated[int, Field(ge=100)] = 1000
    attacks: list[str] = []
    features: bool = True
    probes: bool = False
    relearning_steps: Size = 300

    @property
    def conditions(self) -> dict[Condition, list[float]]:
        levels: dict[Condition, list[float]] = {"imbalance": self.imbalance, "test-size": self.test_sizes}
        return {condition: each for condition, each in levels.items() if each}


class ClassesSection(ClassOptions):
    each: bool = False
    single: list[Name] = []
    groups: list[Annotated[list[Name], Field(min_length=2)]] = []
    random_groups: RandomGroups | None = None

    @model_validator(mode="after")
    def _forgets_something(self) -> Self:
        if not (self.each or self.single or self.groups or self.random_groups):
            raise ValueError("nothing is forgotten; give each, single, groups or random_groups")
        if self.each and self.single:
            raise ValueError("give each or single, not both")
        return self


class RecordsSection(StrictSection):
    alpha: OpenShare = 0.1
    shares: Annotated[list[Share], Field(min_length=1)] = [1.0]
    epsilons: Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=1)] = [float("inf")]
    delta: OpenShare = 1e-5
    clip: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1.0
    shadow: bool = False
    lira_models: Annotated[int, Field(ge=0, multiple_of=2)] = 0


class RequestSection(StrictSection):
    classes: Annotated[list[Name], Listed] = []
    ids: list[Name] = []
    ids_file: str | None = None
    groups: Annotated[list[Name], Listed] = []
    hardest: OpenShare | None = None
    easiest: OpenShare | None = None
    poisoned: OpenShare | None = None
    target: Name | None = None
    trigger: bool | str = False
    after: str | None = None
    references: Size = 3

    @model_validator(mode="after")
    def _chooses_rows_in_one_way(self) -> Self:
        ways = ("classes", "ids", "ids_file", "groups", "hardest", "easiest", "poisoned")
        if sum(bool(getattr(self, way)) for way in ways) != 1:
            raise ValueError(f"say what to forget with exactly one of {', '.join(ways)}")
        if (self.poisoned is None) != (self.target is None) or (self.trigger and not self.poisoned):
            raise ValueError("poisoned needs a target, the wrong label; target and trigger need poisoned")
        return self


class MetricSection(StrictSection):
    use: object = None
    better: Better = "as retrained"
    unit: Literal["fraction", "number"] = "number"


class TableSection(StrictSection):
    columns: list[str] = []
    headers: dict[str, str] = {}
    caption: str = ""
    label: Annotated[str, Field(pattern=r"^[A-Za-z0-9:._-]+$")] = "tab:unlearning"


class StudyFile(StrictSection):
    format: Literal[1] = 1
    description: str = ""
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], Field(min_length=1)] = [0, 1, 2]
    trials: Size = 8
    data: DataSection
    network: NetworkSection
    training: dict[str, Any] = {}
    classes: ClassesSection | None = None
    records: RecordsSection | None = None
    requests: dict[str, RequestSection] = {}
    methods: dict[str, Annotated[dict[str, object], Used]]
    metrics: dict[str, Annotated[MetricSection, Used]] = {}
    table: TableSection = TableSection()

    @property
    def forgets(self) -> Forgets:
        if self.records is not None:
            return "records"
        return "classes" if all(request.classes for request in self.requests.values()) else "rows"

    @property
    def class_options(self) -> ClassOptions:
        return self.classes or ClassOptions()

    @property
    def searches(self) -> bool:
        """Whether some method has several values for a setting, be it only for one group."""
        tables = [*self.methods.values()]
        tables += [own for table in tables for own in table.values() if isinstance(own, dict)]
        return any(isinstance(each, list) and len(each) > 1 for table in tables for each in table.values())

    @model_validator(mode="after")
    def _forgets_one_kind(self) -> Self:
        if sum(map(bool, (self.classes, self.records, self.requests))) != 1:
            raise ValueError("say what to forget with either [classes] or [records] or [requests.NAME]")
        if len({bool(request.classes) for request in self.requests.values()}) > 1:
            raise ValueError(
                "requests for classes and for rows are judged differently; give each kind a study"
            )
        return self

    @field_serializer("methods", "metrics")
    def _with_objects_named(self, tables: Mapping[str, dict[str, object] | MetricSection]) -> object:
        plain = {name: dict(table) for name, table in tables.items()}
        return json.loads(json.dumps(plain, default=lambda each: getattr(each, "__qualname__", repr(each))))
