"""The kinds of file that count as photos."""

PHOTO_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
PHOTO_SUFFIXES = frozenset(f".{name.lower()}" for name in (*PHOTO_FORMATS, "jpg", "jpe", "jfif", "heic", "hif", "tif"))
"""In lower case. They serve to find photos by name: the content of a file decides how it is read."""
