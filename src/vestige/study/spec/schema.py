"""The study file's schema. docs/studies.md describes every key."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from vestige.results.study import Condition

FORMAT = 1

Size = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, le=1)]
OpenShare = Annotated[float, Field(gt=0, lt=1)]
ClassName = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]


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
    validation: OpenShare = 0.1
    augment: Literal["none", "crop-flip", "crop-flip-jitter"] = "none"
    label_column: str | None = None
    image_size: Size | None = None


class NetworkSection(StrictSection):
    name: str
    width: Size | None = None
    norm: Literal["batch", "group"] = "batch"


class RandomGroups(StrictSection):
    count: Size
    size: Annotated[int, Field(ge=2)]


class ClassesSection(StrictSection):
    each: bool = False
    single: list[ClassName] = []
    groups: list[Annotated[list[ClassName], Field(min_length=2)]] = []
    random_groups: RandomGroups | None = None
    search_each: bool = False
    references: Size = 3
    imbalance: list[Share] = []
    test_sizes: list[Share] = []
    membership_rows: Annotated[int, Field(ge=100)] = 1000
    attacks: list[str] = []
    probes: bool = False
    relearning_steps: Size = 300

    @property
    def conditions(self) -> dict[Condition, list[float]]:
        levels: dict[Condition, list[float]] = {"imbalance": self.imbalance, "test-size": self.test_sizes}
        return {condition: each for condition, each in levels.items() if each}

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
    methods: dict[str, dict[str, Any]]
    table: TableSection = TableSection()

    @property
    def forgets(self) -> Literal["classes", "records"]:
        return "records" if self.classes is None else "classes"

    @model_validator(mode="after")
    def _forgets_one_kind(self) -> Self:
        if (self.classes is None) == (self.records is None):
            raise ValueError("say what to forget with one table, either [classes] or [records]")
        return self
