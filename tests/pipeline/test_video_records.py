from pathlib import Path

import pytest

from crowdmesh.errors import InputError
from crowdmesh.pipeline.video.records import by_frame_number, by_photo, in_order
from crowdmesh.readers.boxes import read_boxes
from crowdmesh.readers.keypoints import ImageRecord
from crowdmesh.scene.records import Observations

FILE = Path("k.json")


def records(names, file=FILE):
    return [ImageRecord(file, name, name if "." in name else None, None, Observations.none()) for name in names.split()]


def listed(frames):
    return " ".join(record.image_id if record else "-" for record in frames)


@pytest.mark.parametrize(
    ("names", "frames", "warning"),
    [
        ("cam2_6.png cam2_0.png cam2_3.png", "cam2_0.png cam2_3.png cam2_6.png", ""),
        ("10 9 8 1 2 3 4 5 6 7", "1 2 3 4 5 6 7 8 9 10", ""),
        ("7_rgb.jpg", "7_rgb.jpg", "begins at frame 7"),
        ("clip_1 clip_2 clip_5", "clip_1 clip_2 - - clip_5", "skips 2 of 5"),
        ("0 3 9", "0 3 - 9", "skips 1 of 4"),
        ("1000 1033 1067", "1000 1033 1067", "not numbered in even steps"),
        ("b/1.jpg a/10.jpg a/2.jpg", "a/2.jpg a/10.jpg b/1.jpg", "not numbered in even steps"),
        ("b.jpg a.jpg", "a.jpg b.jpg", "not numbered in even steps"),
    ],
)
def test_listed_images_are_frames_and_gaps_keep_their_time(names, frames, warning, caplog):
    assert listed(in_order(records(names), FILE)) == frames
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


@pytest.mark.parametrize(
    ("names", "file", "frames"),
    [
        ("0 2", "k.json", "0 - 2 -"),
        ("1 2", "k.json", "1 2 - -"),
        ("3 4", "k.json", "- - 3 4"),
        ("clip_2 clip_3", "clip_2.txt", "- clip_2 clip_3 -"),
        ("2 3", "k.json", "- - 2 3"),
    ],
)
def test_numbers_count_a_videos_frames_from_0_or_1(names, file, frames):
    given = records(names, Path(file))
    assert listed(by_frame_number(given, range(4), True, FILE)) == frames
    assert listed(by_frame_number(given, range(2, 4), True, FILE)).split() == frames.split()[2:]


def test_the_end_that_is_chosen_does_not_shift_the_frames():
    assert listed(by_frame_number(records("2 3 4"), range(4), False, FILE)) == "- - 2 3"


def test_a_table_of_boxes_may_number_its_frames(tmp_path):
    (tmp_path / "b.csv").write_text("frame,id,box_x0,box_y0,box_x1,box_y1\n0,4,1,2,30,40\n2,4,2,2,30,40\n2,5,9,9,20,20")
    frames = by_frame_number(read_boxes(tmp_path / "b.csv"), range(3), True, FILE)
    assert [record and len(record.observations) for record in frames] == [1, None, 2]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: in_order(records("0 1 99999999999"), FILE), "limit"),
        (lambda: in_order(records("1.jpg 1.png"), FILE), "twice"),
        (lambda: by_frame_number(records("0 4"), range(4), True, FILE), "the video has 4 frames"),
        (lambda: by_frame_number(records("a.jpg"), range(4), True, FILE), "frame's number"),
        (lambda: by_photo(records("a.jpg"), [Path("1.png")], FILE), "none of the frames"),
    ],
)
def test_records_that_are_no_frames_are_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()
