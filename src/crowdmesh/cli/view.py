"""`crowdmesh view`"""

import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from crowdmesh.cli.console import say


def view(
    result: Annotated[
        Path,
        typer.Argument(metavar="OUT", help="A result's folder, its scene.json or video.npz, or a folder of results."),
    ] = Path("out"),
    browser: Annotated[bool, typer.Option(metavar=" ", help="Open the page, or only print where it is.")] = True,
) -> None:
    """Open a result in the browser, or an index of many.

    The pages are plain files: no server runs.
    """
    from crowdmesh.export.batch import page_for

    address = page_for(result).absolute().as_uri()
    say(address)
    if browser and not webbrowser.open(address):
        say("No browser could be started here. The page works offline, on any machine that it is copied to.")
