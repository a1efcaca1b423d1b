"""Upright pixels and lens data from a photo of any size."""

from crowdmesh.photo.opening import PHOTO_SUFFIXES, PhotoSource, open_photo
from crowdmesh.photo.pyramid import Photo

__all__ = ["PHOTO_SUFFIXES", "Photo", "PhotoSource", "open_photo"]
