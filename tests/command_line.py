"""Small inputs for the tests of the commands and the API, and ways to run a command."""

import json
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from crowdmesh.cli.app import run
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.scene.records import Observations
from crowdmesh.simulation.crowds import arrange_people

CAMERA = Camera.centred(320, 240, 300.0)
GROUND = Ground(up_from_tilt(0.2, 0.0), 2.0)


@cache
def true_bodies():
    """Three adults, who are not in order from left to right."""
    spots = np.array([[1.4, 5.0, 0], [-1.5, 6.0, 0], [0.0, 8.0, 0]])
    return arrange_people(GROUND, spots, np.array([1.7, 1.75, 1.68]), np.random.default_rng(0), headings=np.zeros(3))


def _seen():
    return CAMERA.project(true_bodies().keypoints()), box_around(CAMERA.project(true_bodies().outline()))


def write_keypoints(path, names=("a.jpg",)):
    annotations = [
        {
            "image_id": number,
            "bbox": [*box[:2], *(box[2:] - box[:2])],
            "keypoints": np.c_[points[:17], np.full(17, 2)].ravel().tolist(),
        }
        for number in range(len(names))
        for points, box in zip(*_seen(), strict=True)
    ]
    images = [{"id": i, "file_name": name, "width": 320, "height": 240} for i, name in enumerate(names)]
    Path(path).write_text(json.dumps({"images": images, "annotations": annotations}))
    return Path(path)


def write_camera(path, **changes):
    Path(path).write_text(
        json.dumps({"width": 320, "height": 240, "fx": 300, "fy": 300, "cx": 160, "cy": 120} | changes)
    )
    return Path(path)


def write_photo(path, grey=128, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (320, 240), (grey, grey, grey)).save(path, **options)
    return Path(path)


def files_under(folder):
    """The content of each, apart from the receipts."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and ".crowdmesh" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def seen_photos(monkeypatch):
    """Stands in for the detector and the person network, which then see one person. It lists the photos looked at."""
    names = []
    points, boxes = (part[:1] for part in _seen())

    def perceive(photo, *_):
        names.append(photo.name)
        return Observations(boxes, np.ones(1), np.ones(1, bool), points, np.full((1, 21), 0.9))

    monkeypatch.setattr("crowdmesh.pipeline.stages.perceive", perceive)
    return names


@dataclass
class Ran:
    status: int
    out: str
    err: str

    def refused(self, *words):
        """It failed with one line, which has all the words."""
        assert self.status != 0
        assert len(self.err.splitlines()) == 1, self.err
        assert all(word in self.err for word in words), self.err

    def succeeded(self):
        assert (self.status, self.err) == (0, ""), self.err
        return self.out


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more):
        capfd.readouterr()
        return Ran(run([*line.split(), *map(str, more)]), *capfd.readouterr())

    return call


def in_fresh_process(code, folder):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    return Ran(done.returncode, done.stdout, done.stderr)
