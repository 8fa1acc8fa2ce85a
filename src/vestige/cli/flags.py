"""Flags as data, so that commands share them and hand them on to a public function unchanged."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import typer

Command = Callable[..., None]
Groups = Mapping[str, Sequence["Flag"]]
Given = Any
"""A flag's value, which Typer has checked."""

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Flag:
    """`name` is the function's argument, and `default` its default. `spelling` is by default --the-name."""

    name: str
    metavar: str | None
    help: str
    kind: object = str | None
    default: object = None
    spelling: str = ""
    least: int | None = None
    parse: Callable[[Given], object] | None = None

    def parameter(self, group: str | None) -> inspect.Parameter:
        option = typer.Option(
            *(self.spelling or f"--{self.name.replace('_', '-')}").split(),
            metavar=self.metavar or " ",  # else a switch is shown as taking a <bool>
            help=self.help,
            min=self.least,
            case_sensitive=False,
            show_default=self.default is not None and self.kind is not bool,
            rich_help_panel=group,
        )
        annotation = Annotated[self.kind, option]  # type: ignore[name-defined]
        return inspect.Parameter(
            self.name, inspect.Parameter.KEYWORD_ONLY, default=self.default, annotation=annotation
        )


def switch(name: str, text: str) -> Flag:
    return Flag(name, None, text, bool, False)


def repeated(name: str, spelling: str, metavar: str, text: str) -> Flag:
    return Flag(name, metavar, f"{text} Repeatable.", list[str] | None, spelling=spelling)


def with_flags(
    main: Sequence[Flag], groups: Groups | None = None, without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command these flags, of which it gets those that the user set, as keywords.

    `--help` shows the `main` ones first. Of two flags of one name, the first counts.
    """
    placed: dict[str, tuple[Flag, str | None]] = {}
    for group, flags in ((None, main), *(groups or {}).items()):
        for flag in flags:
            if flag.name not in without:
                placed.setdefault(flag.name, (flag, group))

    def decorate(command: Command) -> Command:
        def call(**values: Given) -> None:
            for flag, _ in placed.values():
                if values[flag.name] == flag.default:
                    del values[flag.name]
                elif flag.parse is not None:
                    values[flag.name] = flag.parse(values[flag.name])
            command(**values)

        own = inspect.signature(command).parameters.values()
        parameters = [each for each in own if each.kind is each.POSITIONAL_OR_KEYWORD]
        parameters += [flag.parameter(group) for flag, group in placed.values()]
        call.__doc__, call.__annotations__ = command.__doc__, {p.name: p.annotation for p in parameters}
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return call

    return decorate
