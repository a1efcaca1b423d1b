"""`crowdmesh demo`"""

from pathlib import Path
from typing import Annotated

import typer

from crowdmesh.cli.console import say, show_table


def demo(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The results go in OUT/demo/.")] = Path("out"),
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Other poses, clothes and scenery.")] = 0,
    true_lens: Annotated[bool, typer.Option("--true-lens", metavar=" ", help="Give it the true focal length.")] = False,
) -> None:
    """Paint a crowd with known truth, reconstruct it from the pixels, and print the errors."""
    import numpy as np

    from crowdmesh.demo import run_demo

    say("Painting six adults and a child, and reconstructing them")
    say("from the pixels and the true focal length ..." if true_lens else "from the pixels alone, with no camera ...")
    truth, scene, folder = run_demo(out, seed, true_lens)

    rows, distances, numbers = [], np.linalg.norm(truth.positions, axis=1), truth.found_in(scene)
    for number, height, distance in zip(numbers, truth.heights, distances, strict=True):
        if number < 0:
            rows.append(["missed", f"{height:.2f}", "", f"{distance:.1f}", ""])
            continue
        found = scene.people[number]
        heights = f"{height:.2f}", f"{found.height:.2f} ± {found.height_std:.2f}"
        rows.append([str(number), *heights, f"{distance:.1f}", f"{found.distance:.1f} ± {found.distance_std:.1f}"])
    show_table(["Person", "True height (m)", "Found", "True distance (m)", "Found"], rows)
    say(f"Found {np.sum(numbers >= 0)} of {len(numbers)} people, and {len(scene.people) - np.sum(numbers >= 0)} more.")
    say(f"Focal length: true {truth.camera.fx:.0f} px, {scene.camera.source} {scene.camera.fx:.0f} px.")
    if scene.ground:
        say(f"Camera height: true {truth.ground.offset:.2f} m, found {scene.ground.offset:.2f} m.")
    say(f"Look at it:     crowdmesh view {folder}")
    say("Your own photo: crowdmesh reconstruct photo.jpg -o out")
