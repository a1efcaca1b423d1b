"""Flags that several commands share, and those that are made from the settings."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from crowdmesh.errors import InputError
from crowdmesh.pipeline.settings import SceneSettings

Command: TypeAlias = Callable[..., None]


def option(panel: str | None, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


OutFolder = Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="Each input gets OUT/<stem>/.")]
Force = Annotated[bool, option(None, " ", "Redo what is finished too.", "--force")]
Ray = Annotated[str | None, option(None, "ADDRESS", "Spread the work over a Ray cluster (ray extra).")]


def with_flags(settings: type[SceneSettings], *only: str) -> Callable[[Command], Command]:
    """Give a command a flag for each of the settings, or for `only` those. It takes their values as `**options`."""
    flags = [_flag(setting) for setting in fields(settings) if not only or setting.name in only]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            if values.get("heights"):
                values["heights"] = _parse_heights(values["heights"])
            command(**values)

        parameters = [*inspect.signature(command).parameters.values()][:-1] + flags
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _flag(setting: Field[Any]) -> inspect.Parameter:
    about = setting.metadata["option"]
    names, note = (["--height"], " As in 2=1.83; may be repeated.") if setting.name == "heights" else ([], "")
    annotation = Annotated[about.kind | None, option(about.panel, about.metavar, about.help + note, *names)]  # type: ignore[name-defined]
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=setting.default, annotation=annotation
    )


def _parse_heights(texts: list[str]) -> dict[int, float]:
    heights: dict[int, float] = {}
    for text in texts:
        person, _, metres = text.partition("=")
        try:
            number, height = int(person), float(metres)
        except ValueError:
            raise InputError("height", f"{text!r} is not PERSON=METRES, such as 2=1.83") from None
        if number in heights and heights[number] != height:
            raise InputError(f"height of person {number}", f"given twice, as {heights[number]:g} and {height:g}")
        heights[number] = height
    return heights
