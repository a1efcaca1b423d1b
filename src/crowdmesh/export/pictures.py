"""Pictures as files. They are encoded from bare pixels, so none of the photo's metadata can reach them."""

import io

from PIL import Image

from crowdmesh.arrays import Pixels


def encode_jpeg(pixels: Pixels) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=90, subsampling="4:4:4")
    return stream.getvalue()


def encode_png(pixels: Pixels) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG", compress_level=3)
    return stream.getvalue()
