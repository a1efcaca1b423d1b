"""`crowdmesh models`"""

from typing import Annotated

import typer

from crowdmesh.cli.console import say, show_table


def models(
    fetch: Annotated[
        bool, typer.Option("--fetch", metavar=" ", help="Download and prepare them now, for use offline.")
    ] = False,
) -> None:
    """List the models that are downloaded at first use, with their licences."""
    from crowdmesh.perception import store

    if fetch:
        from crowdmesh.perception.people import prefetch

        prefetch()
    rows = [
        [model.name, model.purpose, model.licence, f"{model.size / 1e6:.0f} MB", "yes" if model.cached else "no"]
        for model in store.MODELS
    ]
    show_table(["Model", "For", "Licence", "Size", "Here"], rows)
    say(f"They are kept in {store.home()}. CROWDMESH_HOME names another folder.")
