"""The table of commands, and the one line that each failure ends in."""

import io
import logging
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

import crowdmesh
from crowdmesh.cli.annotate import annotate
from crowdmesh.cli.console import complain, say
from crowdmesh.cli.demo import demo
from crowdmesh.cli.evaluate import evaluate
from crowdmesh.cli.measure import measure
from crowdmesh.cli.models import models
from crowdmesh.cli.place import place
from crowdmesh.cli.reconstruct import reconstruct
from crowdmesh.cli.train import train
from crowdmesh.cli.view import view
from crowdmesh.errors import CrowdmeshError

_INTERRUPTED = 130

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
for command in (demo, reconstruct, view, measure, place, evaluate, train, annotate, models):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"crowdmesh {crowdmesh.__version__}")
        raise typer.Exit


@app.callback()
def _crowdmesh(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A photo or a video in; posed 3D bodies out, at their true size and place on a shared ground."""


def _one_flag_each(arguments: Sequence[str]) -> list[str]:
    """`--drop 1 2` as `--drop 1 --drop 2`: the parser gives a flag a fixed number of values."""
    spread: list[str] = []
    for argument in arguments:
        spread += ["--drop", argument] if spread[-2:-1] == ["--drop"] and argument.isdecimal() else [argument]
    return spread


def run(arguments: Sequence[str]) -> int:
    """The exit status: 1 for an input or the environment, 2 for the command line, 130 for Ctrl-C."""
    try:
        status = typer.main.get_command(app).main(
            _one_flag_each(arguments) or ["--help"], "crowdmesh", standalone_mode=False
        )
    except typer.TyperException as error:
        complain(" ".join(error.format_message().split()))
        return error.exit_code
    except CrowdmeshError as error:
        complain(error)
        return 1
    except OSError as error:
        complain(f"{error.filename}: {str(error.strerror).lower()}" if error.filename else error)
        return 1
    except MemoryError:
        complain("out of memory")
        return 1
    if status == _INTERRUPTED:
        complain("interrupted; whatever was finished is kept")
    return int(status or 0)


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="crowdmesh: %(message)s")
    sys.exit(run(sys.argv[1:]))
