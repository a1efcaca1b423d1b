"""The kinds of file that count as photos and as videos."""

from pathlib import PurePath

PHOTO_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
PHOTO_SUFFIXES = frozenset(f".{name.lower()}" for name in (*PHOTO_FORMATS, "jpg", "jpe", "jfif", "heic", "hif", "tif"))
"""In lower case. They serve to find photos by name: the content of a file decides how it is read."""

VIDEO_FORMATS = {
    "mov": "mp4 m4v mov qt 3gp 3g2 f4v",
    "matroska": "mkv webm",
    "avi": "avi",
    "mpegts": "ts mts m2ts m2t",
    "mpeg": "mpg mpeg vob",
    "asf": "wmv asf",
    "flv": "flv",
    "mxf": "mxf",
    "dv": "dv",
    "ogg": "ogv",
    "ivf": "ivf",
    "yuv4mpegpipe": "y4m",
    "h264": "h264 264",
    "hevc": "hevc h265 265",
    "mpegvideo": "m2v",
    "m4v": "m4v",
}
"""FFmpeg's demuxers, with their suffixes. None of them is a list of other files."""
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffixes in VIDEO_FORMATS.values() for suffix in suffixes.split())


def is_video(path: PurePath) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES
