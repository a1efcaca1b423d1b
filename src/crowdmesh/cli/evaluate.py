"""`crowdmesh evaluate`"""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from crowdmesh.cli.console import say, show_table


def evaluate(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="A folder of photos' results, or one video's.")],
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="A truth file, a gt.txt, or a data set's folder.")],
    layout: Annotated[
        Literal["crowdmesh", "mupots", "3dpw", "panoptic", "jta"], typer.Option(help="How the truth is laid out.")
    ] = "crowdmesh",
    every: Annotated[int, typer.Option(min=1, metavar="N", help="Score only every Nth frame.")] = 1,
    as_json: Annotated[
        bool, typer.Option("--json", metavar=" ", help="Print one JSON object in place of a table.")
    ] = False,
) -> None:
    """Score results against the truth, with the metrics of both papers; a video, with HOTA, IDF1 and MOTA.

    A frame with no result counts as missed.
    """
    from crowdmesh import evaluation

    figures = evaluation.evaluate(results, truth, layout, every)
    if as_json:
        say(json.dumps(figures))
    else:
        show_table(["Figure", "Value"], [[name, f"{round(value, 3):.10g}"] for name, value in figures.items()])
