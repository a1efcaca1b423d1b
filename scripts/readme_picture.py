"""Draw docs/demo.jpg: the demo's painted crowd, the bodies found in it, and the same bodies from the side.

python scripts/readme_picture.py
"""

from pathlib import Path

import numpy as np
from PIL import Image

import crowdmesh
from crowdmesh.demo import paint_demo
from crowdmesh.render.overlay import draw_overlay
from crowdmesh.render.view import draw_view

if __name__ == "__main__":
    pixels = paint_demo().pixels
    scene = crowdmesh.reconstruct(pixels)
    panels = [pixels, draw_overlay(scene, pixels, numbered=False), draw_view(scene, pixels.shape[1::-1])]
    strip = np.hstack([np.pad(panel, ((0, 0), (0, 16), (0, 0)), constant_values=255) for panel in panels])[:, :-16]
    Image.fromarray(strip).reduce(2).save(Path(__file__).parents[1] / "docs" / "demo.jpg", quality=90)
