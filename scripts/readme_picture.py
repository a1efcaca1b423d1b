"""Draw the README's pictures from the two demos.

docs/demo.jpg: the painted crowd, the bodies found in it, and the same bodies from the side.
docs/demo-video.jpg: three frames of the painted video's overlay.

python scripts/readme_picture.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image

import crowdmesh
from crowdmesh.demo import paint_demo, run_video_demo
from crowdmesh.render.overlay import draw_overlay
from crowdmesh.render.view import draw_view

DOCS = Path(__file__).parents[1] / "docs"
FRAMES = (8, 28, 48)


def photo_panels():
    pixels = paint_demo().pixels
    scene = crowdmesh.reconstruct(pixels)
    return [pixels, draw_overlay(scene, pixels, numbered=False), draw_view(scene, pixels.shape[1::-1])]


def video_panels():
    with TemporaryDirectory() as out, av.open(run_video_demo(Path(out))[2] / "overlay.mp4") as overlay:
        frames = (frame for index, frame in enumerate(overlay.decode(video=0)) if index in FRAMES)
        return [frame.to_ndarray(width=1280, height=720, format="rgb24", interpolation="LANCZOS") for frame in frames]


def save_strip(panels, name):
    strip = np.hstack([np.pad(panel, ((0, 0), (0, 16), (0, 0)), constant_values=255) for panel in panels])[:, :-16]
    Image.fromarray(strip).reduce(2).save(DOCS / name, quality=90)


if __name__ == "__main__":
    save_strip(photo_panels(), "demo.jpg")
    save_strip(video_panels(), "demo-video.jpg")
