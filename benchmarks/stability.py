"""How far people move when their photo is saved again, mirrored or cropped, in their own standard deviations.

    python benchmarks/stability.py PHOTO_OR_FOLDER ... [--every 1]

No camera is given and EXIF is left out, so the lens is estimated each time. Photos are first reduced to 1,600 pixels.
People are paired by box. A move is the change of a person's distance over their `distance_std` in the unchanged photo.
"""

import argparse
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import crowdmesh
from crowdmesh.arrays import Floats, Pixels
from crowdmesh.evaluation.matching import match_boxes
from crowdmesh.geometry.boxes import box_iou
from crowdmesh.photo import open_photo
from crowdmesh.scene.reconstruction import Reconstruction

LONGER_SIDE, JPEG_QUALITY, CROP, SAME_BOX_IOU = 1600, 85, 0.03, 0.7
CHANGES = "saved again", "mirrored", "cropped"


def versions(path: Path) -> Iterator[Pixels]:
    """The photo, and then each of `CHANGES`. The crop is off the left and the top, so it moves the centre too."""
    pixels, saved = open_photo(path).overview(LONGER_SIDE), io.BytesIO()
    Image.fromarray(pixels).save(saved, "JPEG", quality=JPEG_QUALITY)
    top, left = (round(CROP * side) for side in pixels.shape[:2])
    for version in (pixels, np.array(Image.open(saved)), pixels[:, ::-1], pixels[top:, left:]):
        yield np.ascontiguousarray(version)


def moves(first: Reconstruction, second: Reconstruction, change: str) -> Floats:
    """Of everyone who has much the same box in both."""
    lost = np.subtract((first.camera.width, first.camera.height), (second.camera.width, second.camera.height))
    boxes = second.boxes + np.tile(lost, 2)
    if change == "mirrored":
        boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + first.camera.width * np.array([1, 0, 1, 0])
    rows, others = match_boxes(first.boxes, boxes)
    same = box_iou(first.boxes[rows], boxes[others]) > SAME_BOX_IOU
    before, after = (np.linalg.norm(scene.places.position, axis=1) for scene in (first, second))
    return (abs(after[others] - before[rows]) / first.places.distance_std[rows])[same]


def report(scenes: dict[str, list[Reconstruction]]) -> None:
    print("| Change | People | Median move | Moved over 2 std | Largest move | Photos whose lens moved over 2 std |")
    print("|---|---|---|---|---|---|")
    worst = []
    for index, change in enumerate(CHANGES, 1):
        each = {name: moves(found[0], found[index], change) for name, found in scenes.items()}
        lenses = [(found[0].camera, found[index].camera) for found in scenes.values()]
        jumped = sum(abs(np.log(b.fx / a.fx)) > 2 * a.focal_log_std for a, b in lenses)
        pooled = np.concatenate(list(each.values()))
        figures = len(pooled), f"{np.median(pooled):.2f}", (pooled > 2).sum(), f"{pooled.max(initial=0):.1f}", jumped
        print(f"| {change} | {' | '.join(map(str, figures))} of {len(scenes)} |")
        worst += [f"{name}, {change}: {(of > 2).sum()} of {len(of)}" for name, of in each.items() if (of > 2).any()]
    print("", *sorted(worst), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--every", type=int, default=1, help="take every Nth photo of a folder")
    arguments = parser.parse_args()
    folders = [sorted(path.glob("*.jpg"))[:: arguments.every] if path.is_dir() else [path] for path in arguments.paths]
    photos = [photo for folder in folders for photo in folder]
    report({str(photo): [crowdmesh.reconstruct(pixels) for pixels in versions(photo)] for photo in photos})


if __name__ == "__main__":
    main()
