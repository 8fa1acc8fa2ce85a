"""Every command is one call of a public function, and its help is short at the top."""

import inspect
import sys
from dataclasses import fields

import pytest
import typer

import vestige
from vestige.cli.main import _application
from vestige.readers.options import Reading

COMMANDS = typer.main.get_command(_application(None)).commands
COMMANDS |= {f"swap {name}": command for name, command in COMMANDS.pop("swap").commands.items()}

FILING = {"request", "model_version", "method", "operator"}
SHOWING = {"json", "report", "exposure", "details", "check", "fail_on", *FILING}  # done with the result
READING = set(Reading.__annotations__)
MODEL = {each.name for each in fields(vestige.ModelOptions)}

# Each command's function, the keywords that this passes on, and the flags that are the command's own.
FUNCTIONS = {
    "audit": ("audit", READING | MODEL, SHOWING),
    "column": ("audit_column", READING, SHOWING),
    "predict": ("predict", MODEL, set()),
    "probe": ("probe", MODEL, SHOWING),
    "recover": ("recover", READING, set()),
    "report": ("write_report", FILING, set()),
    "request": ("request", set(), set()),
    "retrain": ("retrain", MODEL, set()),
    "run": ("run", set(), set()),
    "swap plan": ("swap_plan", set(), set()),
    "swap score": ("swap_score", READING, SHOWING),
    "unlearn": ("unlearn", MODEL, {"check"}),
    "verify": ("verify", MODEL, SHOWING),
}


def test_only_commands_that_show_or_tidy_have_no_function():
    assert COMMANDS.keys() - FUNCTIONS.keys() == {"demo", "list", "store"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_command_has_the_names_and_defaults_of_its_function(name):
    function, passed_on, own = FUNCTIONS[name]
    parameters = inspect.signature(getattr(vestige, function)).parameters
    defaults = dict.fromkeys(passed_on) | {"one_based": False} | vars(vestige.ModelOptions())
    defaults |= {
        key: None if each.default in ((), each.empty) else each.default for key, each in parameters.items()
    }
    flags = [flag for flag in COMMANDS[name].params if flag.name in parameters or flag.name not in own]
    assert {flag.name for flag in flags} <= {*parameters, *passed_on}
    assert {flag.name: flag.default for flag in flags} == {flag.name: defaults[flag.name] for flag in flags}
    for flag in (flag for flag in flags if flag.param_type_name == "option"):
        spelt = flag.opts[0].removeprefix("--").replace("-", "_")
        assert flag.name in (spelt, f"{spelt}s" if flag.multiple else spelt) or spelt == "set"


def test_only_flags_that_were_set_reach_the_function(cli, monkeypatch):
    calls = []
    monkeypatch.setattr("vestige.api.recover.recover", lambda *_, **given: calls.append(given) or sys.exit(0))
    cli("recover", "a", "-o", "b", "--dropped", "2", "--one-based", "--no-header", "--id-column", "")
    assert calls[0].pop("out").name == "b"
    assert calls == [{"dropped": ["2"], "one_based": True, "header": False, "id_column": ""}]


@pytest.mark.parametrize("name", sorted(COMMANDS))
def test_help_starts_with_a_few_flags(cli, name):
    options = [flag for flag in COMMANDS[name].params if flag.param_type_name == "option"]
    main = [flag.opts[0] for flag in options if not isinstance(flag.rich_help_panel, str)]
    assert len(main) <= 8
    shown = cli(*name.split(), "--help").out
    above, _, below = shown.partition("Show this message and exit")
    assert all(flag.opts[0] in (above if flag.opts[0] in main else below) for flag in options)
