"""Pictures as files. They are encoded from bare pixels, so none of the photo's metadata can reach them."""

import io

from PIL import Image

from crowdmesh.arrays import Pixels
from crowdmesh.render.overlay import draw_overlay
from crowdmesh.render.plan import draw_plan
from crowdmesh.scene.reconstruction import Reconstruction


def encode_jpeg(pixels: Pixels) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=90, subsampling="4:4:4")
    return stream.getvalue()


def encode_overlay(reconstruction: Reconstruction, pixels: Pixels | None) -> bytes:
    """JPEG: also what a scene gives Jupyter from `_repr_jpeg_`."""
    return encode_jpeg(draw_overlay(reconstruction, pixels))


def encode_plan(reconstruction: Reconstruction) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(draw_plan(reconstruction)).save(stream, "PNG", compress_level=3)
    return stream.getvalue()
