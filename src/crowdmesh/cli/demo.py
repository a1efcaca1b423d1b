"""`crowdmesh demo`"""

from pathlib import Path
from typing import Annotated

import typer

from crowdmesh.cli.console import say, show_table


def demo(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="Gets demo/ or demo-video/.")] = Path("out"),
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Other poses, clothes and scenery.")] = 0,
    true_lens: Annotated[bool, typer.Option("--true-lens", metavar=" ", help="Give it the true focal length.")] = False,
    video: Annotated[bool, typer.Option("--video", metavar=" ", help="A clip from a moving camera.")] = False,
) -> None:
    """Paint a crowd with known truth, reconstruct it from the pixels, and print the errors."""
    who = "4 seconds of five people before a carried camera" if video else "six adults and a child"
    say(f"Painting {who}, and reconstructing them")
    say("from the pixels and the true focal length ..." if true_lens else "from the pixels alone, with no camera ...")
    (_video_demo if video else _photo_demo)(out, seed, true_lens)


def _photo_demo(out: Path, seed: int, true_lens: bool) -> None:
    import numpy as np

    from crowdmesh.demo import run_demo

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


def _video_demo(out: Path, seed: int, true_lens: bool) -> None:
    import numpy as np

    from crowdmesh.demo import followed_in, run_video_demo

    truth, video, folder = run_video_demo(out, seed, true_lens)

    rows, people = [], followed_in(video, truth)
    for person, true in sorted(zip(people, truth.tracks.values(), strict=True), key=lambda pair: pair[0].number):
        if (found := video.tracks.get(person.number)) is None:
            rows.append(["missed", "", f"{true.height:.2f}", "", "", ""])
            continue
        heights = f"{true.height:.2f}", f"{found.height:.2f} ± {found.height_std:.2f}"
        metres = f"{person.true_metres:.1f}", f"{person.found_metres:.1f}"
        rows.append([str(person.number), f"{person.share:.0%}", *heights, *metres])
    show_table(["Person", "Frames followed", "True height (m)", "Found", "True travel (m)", "Found"], rows)
    numbers = [person.number for person in people if person.number >= 0]
    say(f"Found {len(numbers)} of {len(people)} people, and {len(video.tracks.keys() - numbers)} more.")
    lens, ends = video.shots[0].camera, (each.world_from_camera[[0, -1], :3, 3] for each in (truth, video))
    say(f"Focal length: true {truth.shots[0].camera.fx:.0f} px, {lens.source} {lens.fx:.0f} px.")
    true_travel, found_travel = (np.linalg.norm(end - start) for start, end in ends)
    say(f"Camera travel: true {true_travel:.1f} m, found {found_travel:.1f} m.")
    say(f"Look at it:     crowdmesh view {folder}")
    say("Your own video: crowdmesh reconstruct clip.mp4 -o out")
