"""`crowdmesh train`"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from crowdmesh.cli.console import say, with_progress
from crowdmesh.cli.options import option
from crowdmesh.errors import CrowdmeshError, InputError

_DATA, _NETWORK, _RUN = "What to learn from", "Network", "Run"


def need_torch(command: str) -> None:
    if not find_spec("torch"):
        raise CrowdmeshError(f"{command} needs the torch extra: pip install 'crowdmesh[torch]'")


def _number(panel: str, least: int, text: str) -> Any:
    return Option(min=least, metavar="N", help=text, rich_help_panel=panel)


def train(
    out: Annotated[Path, option(None, "OUT", "Folder for the weights, the checkpoint and the curves.", "--out", "-o")],
    mocap: Annotated[Path | None, option(_DATA, "FOLDER", "BVH files, to simulate crowds from.")] = None,
    pictures: Annotated[int, _number(_DATA, 0, "Painted crowds to learn the keypoint model's errors from.")] = 1500,
    reasoning: Annotated[
        Literal["hypergraph", "transformer", "individual"] | None,
        option(_NETWORK, "KIND", "hypergraph (the default), transformer or individual."),
    ] = None,
    scales: Annotated[str | None, option(_NETWORK, "LIST", "The sizes of groups; 1,3,5 by default.")] = None,
    rounds: Annotated[int | None, _number(_NETWORK, 1, "Rounds of messages; 2 by default.")] = None,
    init: Annotated[Path | None, option(_NETWORK, "FILE", "Start from these weights.")] = None,
    steps: Annotated[int, _number(_RUN, 1, "Updates of the weights.")] = 30_000,
    batch: Annotated[int, _number(_RUN, 1, "Crowds in each step of each process.")] = 64,
    learning_rate: Annotated[float, Option(metavar="RATE", help="At its peak.", rich_help_panel=_RUN)] = 1.5e-3,
    seed: Annotated[int, _number(_RUN, 0, "Of everything that is random.")] = 0,
    device: Annotated[str, option(_RUN, "NAME", "auto (the default), cpu or cuda.")] = "auto",
) -> None:
    """Train the relation network (torch extra). The same command again resumes a stopped run."""
    need_torch("training")
    from crowdmesh.relation.architecture import Architecture, load_network
    from crowdmesh.training.course import CURVES_FILE, Material, run_course
    from crowdmesh.training.loop import WEIGHTS_FILE, Settings

    if mocap is None:
        raise InputError("train", "give --mocap")
    if not 0 < learning_rate < 1:
        raise InputError("learning rate", f"{learning_rate:g} is not between 0 and 1")
    start = load_network(init) if init else None
    given: dict[str, Any] = {"reasoning": reasoning, "scales": scales and _parse_scales(scales), "rounds": rounds}
    architecture = replace(start.architecture if start else Architecture(), **{k: v for k, v in given.items() if v})
    settings = Settings(architecture, steps, batch, learning_rate, seed)
    history = run_course(Material(mocap, pictures), settings, out, start, device, _progress)
    if _is_first_process():
        say(f"{out / WEIGHTS_FILE}: loss {history[-1]['total']:.3f} after {steps} steps; see {out / CURVES_FILE}")


def _parse_scales(text: str) -> tuple[int, ...]:
    from crowdmesh.relation.architecture import NEIGHBOURS

    sizes = {size.strip() for size in text.split(",")}
    if not sizes <= {str(size) for size in range(1, NEIGHBOURS + 1)}:
        raise InputError("scales", f"{text!r} is not a list of sizes from 1 to {NEIGHBOURS}, such as 1,3,5")
    return tuple(sorted(map(int, sizes)))


def _is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _progress(items: Sequence[Any], title: str) -> Iterable[Any]:
    return with_progress(items, len(items), title) if _is_first_process() else items
