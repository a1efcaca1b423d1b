"""Upright pixels and lens data from a photo of any size."""

from crowdmesh.photo.opening import PhotoSource, open_photo
from crowdmesh.photo.pyramid import Photo

__all__ = ["Photo", "PhotoSource", "open_photo"]
