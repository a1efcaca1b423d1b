import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_mask
from support import SHARED_DATA, needs_data

from crowdmesh.body.skeleton import COCO_KEYPOINTS, KEYPOINTS
from crowdmesh.errors import InputError
from crowdmesh.readers import documents
from crowdmesh.readers.keypoints import RecordIndex, read_keypoints, record_from_array
from crowdmesh.readers.masks import person_map

POINTS = np.column_stack([100 + np.arange(17) * 7 % 17 * 5.0, 50 + np.arange(17) * 20.0])  # From 100, 50 to 180, 370.
BOX = [93.5, 25.5, 99, 356]


def flat(marks=2, points=POINTS):
    return np.column_stack([points, np.broadcast_to(marks, len(points))]).ravel().tolist()


def person(**fields):
    return {"image_id": 1, "category_id": 1, "keypoints": flat(), "bbox": BOX} | fields


def coco(*people, **fields):
    images = [{"id": 1, "file_name": "a.jpg", "width": 640, "height": 480}]
    return {"images": images, "annotations": people, "categories": [{"id": 1, "name": "person"}]} | fields


@pytest.fixture
def read(tmp_path):
    def read(document, name="people.json", encoding="utf-8"):
        (tmp_path / name).write_text(json.dumps(document, indent=1), encoding, newline="\r\n")
        return read_keypoints(tmp_path / name)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_annotations(read, encoding):
    (record,) = read(coco(person(keypoints=flat([0, 1, *[2] * 15]))), encoding=encoding)
    seen = record.observations
    assert (record.name, record.image_id, record.size, record.stem) == ("a.jpg", "1", (640, 480), "a")
    assert seen.boxes.tolist() == [[93.5, 25.5, 192.5, 381.5]]
    assert seen.confidence.tolist() == [[0, 0.7, *[0.95] * 15, 0, 0, 0, 0]]
    assert seen.keypoints[0, 1:17].tolist() == POINTS[1:].tolist()
    assert seen.outlined.tolist() == [True]


def test_results_keep_their_confidences_and_scores(read):
    first, second = read([person(image_id="x.png", keypoints=flat([1, 1.04, *[0.4] * 15]), score=0.8), person()])
    assert (first.name, second.name, second.image_id, second.size) == ("x.png", None, "1", None)
    assert first.observations.confidence[0, :3].tolist() == [1, 1, 0.4]
    assert first.observations.scores.tolist() == [0.8]


def test_a_point_at_the_origin_is_missing(read):
    (record,) = read([person(keypoints=[0, 0, 1, *flat(1)[3:]])])
    assert record.observations.confidence[0, :2].tolist() == [0, 0.95]


def test_who_counts_as_a_person(read):
    people = [person(iscrowd=1), person(category_id=2), person(keypoints=[0] * 51), person(keypoints=None)]
    people += [person(bbox=None), person(bbox=[0, 0, 0, 0], keypoints=[])]
    full, empty = read(coco(*people, images=[{"id": 1}, {"id": 2, "file_name": "nobody.jpg"}]))
    assert full.observations.confidence.any(axis=1).tolist() == [False, False, True]
    assert full.observations.outlined.tolist() == [True, True, False]
    assert full.observations.boxes[2].tolist() == [100, 50, 180, 370]
    assert empty.observations.keypoints.shape == (0, 21, 2)
    assert len(read(coco())[0].observations) == 0
    assert read([]) == []


@pytest.mark.parametrize(
    ("box", "outlined"),
    [
        (BOX, True),
        ([100.1, 49.9, 80, 320], False),
        ([90, 40, 100, 340], False),
        ([92, 18, 96, 384], False),
        ([40, 0, 200, 430], False),
        ([100, 70, 80, 280], False),
    ],
    ids=["real", "extent", "padded", "scaled", "padded and clipped", "confident points only"],
)
def test_only_a_real_box_is_an_outline(read, box, outlined):
    assert read(coco(person(bbox=box)))[0].observations.outlined.tolist() == [outlined]


@needs_data
def test_shelfs_boxes_are_not_outlines():
    records = read_keypoints(SHARED_DATA / "shelf" / "keypoints" / "cam0.json")
    assert sum(len(record.observations) for record in records) == 269
    assert not any(record.observations.outlined.any() for record in records)


def columns_of(record):
    """Each test point's x is 10 more than its place in the file."""
    seen = record.observations
    return {
        name: x - 10 for name, x, c in zip(KEYPOINTS, seen.keypoints[0, :, 0], seen.confidence[0], strict=True) if c
    }


def numbered(count):
    return flat(0.5, np.column_stack([np.arange(count) + 10, np.arange(count) + 20]))


@pytest.mark.parametrize(("count", "feet"), [(133, [19, 22, 17, 20]), (26, [24, 25, 20, 21])])
def test_whole_body_layouts(read, count, feet):
    assert list(columns_of(read([person(keypoints=numbered(count))])[0]).values()) == [*range(17), *feet]


def test_the_only_category_with_keypoints_may_have_any_name(read):
    categories = [{"id": 1, "name": "Spieler"}, {"id": 2, "name": "Ball"}]
    (record,) = read(coco(person(iscrowd=0.0), person(category_id=2, keypoints=None), categories=categories))
    assert len(record.observations) == 1


def test_a_categorys_names_set_the_order(read):
    names = [name.title().replace("Left_", "L").replace("Right_", "R") for name in COCO_KEYPOINTS[::-1]]
    names[-1] = "\uff2e\uff4f\uff53\uff45"  # "Nose", as a Japanese keyboard types it.
    (record,) = read(coco(person(keypoints=numbered(17)), categories=[{"id": 1, "name": None, "keypoints": names}]))
    assert list(columns_of(record).values()) == list(range(16, -1, -1))


@pytest.mark.parametrize(
    ("count", "columns"),
    [
        (18, [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]),
        (25, [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11, 21, 24, 19, 22]),
    ],
)
def test_openpose_folder(read, tmp_path, count, columns):
    read({"people": []}, "b_keypoints.json")
    read({"people": [{"pose_keypoints_2d": numbered(count)}]}, "a.1_keypoints.json")
    (tmp_path / "camera.json").write_text("{}")
    first, second = records = read_keypoints(tmp_path)
    assert list(columns_of(first).values()) == columns
    assert len(second.observations) == 0
    assert RecordIndex(records).find("photos/a.1.jpg") is first


CORNERS = [93.5, 25.5, 192.5, 381.5]
CONFIDENCE = np.linspace(0.3, 0.9, 17)
SIZE = (640, 480)


def mmpose(**fields):
    return {"keypoints": POINTS.tolist(), "keypoint_scores": list(CONFIDENCE), "bbox": [CORNERS]} | fields


def ultralytics(size=(1, 1), **fields):
    x, y = (POINTS / size).T.tolist()
    box = dict(zip(["x1", "y1", "x2", "y2"], CORNERS / np.tile(size, 2), strict=True))
    keypoints = {"x": x, "y": y, "visible": list(CONFIDENCE)}
    return {"name": "person", "class": 0, "confidence": 0.8, "box": box, "keypoints": keypoints} | fields


def assert_the_person(record, outlined=True):
    seen = record.for_photo(SIZE).observations
    assert seen.boxes == pytest.approx(np.array([CORNERS]), abs=0.01)
    assert seen.keypoints[0, :17] == pytest.approx(POINTS, abs=0.01)
    assert seen.confidence[0, :17] == pytest.approx(CONFIDENCE)
    assert (seen.scores.tolist(), seen.outlined.tolist()) == ([pytest.approx(0.8)], [outlined])


TOOLS = {
    "alphapose-results.json": [
        {"image_id": "a.jpg", "category_id": 1, "keypoints": flat(CONFIDENCE), "score": score, "box": BOX, "idx": [0.0]}
        for score in (0.3, 2.6)
    ],
    "predictions.json": [person(image_id="a", keypoints=flat(CONFIDENCE), score=score) for score in (0.8, 0.001)],
    "a.jpg.predictions.json": [
        {"keypoints": flat(CONFIDENCE), "bbox": BOX, "score": score, "category_id": 1} for score in (0.8, 0.001)
    ],
    "mmpose/a.json": [mmpose(bbox_score=0.8), mmpose(bbox_score=1.0, keypoint_scores=[0.05] * 17)],
    "results_a.json": {
        "meta_info": {"keypoint_id2name": dict(enumerate(COCO_KEYPOINTS[::-1]))},
        "instance_info": [
            mmpose(
                keypoints=POINTS[::-1].tolist(),
                keypoint_scores=list(CONFIDENCE[::-1]),
                bbox_score={"__ndarray__": 0.8, "dtype": "float32", "shape": []},
            )
        ],
    },
    "ultralytics/a.json": [ultralytics(), ultralytics(confidence=0.01)],
    "normalised/a.json": [ultralytics(SIZE)],
}


@pytest.mark.parametrize("name", TOOLS)
def test_every_tools_file_gives_the_one_likely_person(read, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    for records in (read(TOOLS[name], name), read_keypoints((tmp_path / name).parent)):
        assert_the_person(RecordIndex(records).find("photos/a.jpg"), outlined=name != "a.jpg.predictions.json")


@pytest.mark.parametrize(("tail", "score"), [([0.8], 0.8), ([0.8, 7], 0.8), ([7], 1), ([], 1)])
def test_ultralytics_text_is_in_fractions_of_the_photo(tmp_path, tail, score):
    box = np.array([143, 203.5, 99, 356]) / np.tile(SIZE, 2)
    (tmp_path / "a.txt").write_text(" ".join(f"{x:g}" for x in [0, *box, *flat(CONFIDENCE, POINTS / SIZE), *tail]))
    (tmp_path / "b.txt").write_text(" ".join(f"{x:g}" for x in [0, *box, *(POINTS / SIZE).ravel(), *tail]) + "\n\n")
    (tmp_path / "c.txt").touch()
    *people, nobody = (record.for_photo(SIZE).observations for record in read_keypoints(tmp_path))
    for seen, confidence in zip(people, (CONFIDENCE, 0.95), strict=True):
        assert seen.boxes[0] == pytest.approx(CORNERS, abs=0.01)
        assert seen.keypoints[0, :17] == pytest.approx(POINTS, abs=0.01)
        assert seen.confidence[0, :17] == pytest.approx(confidence)
        assert seen.scores.tolist() == [score]
    assert len(nobody) == 0
    (tmp_path / "c.txt").write_text("0 0.5 0.5 0.1 0.3")
    with pytest.raises(InputError, match=r"c\.txt: line 1 has 5 numbers"):
        read_keypoints(tmp_path)


def test_mmposes_video_has_a_record_for_each_frame(read):
    first, second = read([{"frame_id": 0, "instances": []}, {"frame_id": 1, "instances": [mmpose(bbox_score=0.8)]}])
    assert (first.image_id, len(first.observations), second.image_id) == ("0", 0, "1")
    assert_the_person(second)


def test_an_empty_list_that_is_named_after_a_photo_has_nobody(read):
    (record,) = read([], "a.jpg.predictions.json")
    assert (record.name, len(record.observations)) == ("a.jpg", 0)


def test_scores_that_were_never_filled_in_leave_nobody_out(read):
    assert len(read([person(score=0), person(score=0)])[0].observations) == 2


def test_confidences_beyond_0_and_1(read):
    def confidence(marks):
        return read([person(keypoints=flat(marks))])[0].observations.confidence[0, :17]

    assert confidence([2.4, -0.02, -1, *[0.6] * 14]).tolist() == [1, 0, 0, *[0.6] * 14]
    assert confidence([1.5, 3.75, *[7.5] * 15]) == pytest.approx([0.2, 0.5, *[1] * 15])


def test_wholebodys_feet_have_a_field_of_their_own(read):
    feet = flat(2, np.column_stack([np.arange(17, 23) + 10, np.full(6, 50)]))
    categories = [{"id": 1, "name": "person", "keypoints": COCO_KEYPOINTS}]
    (record,) = read(coco(person(keypoints=numbered(17), foot_kpts=feet), person(), categories=categories))
    assert list(columns_of(record).values()) == [*range(17), 19, 22, 17, 20]
    assert not record.observations.confidence[1, 17:].any()


def test_arrays_with_no_confidence_and_in_openposes_order():
    seen = record_from_array(np.where(np.arange(17)[:, None] == 3, 0, POINTS)[None]).observations
    assert seen.confidence[0].tolist() == [0.95] * 3 + [0] + [0.95] * 13 + [0] * 4
    assert seen.keypoints[0, 4:17].tolist() == POINTS[4:].tolist()
    body_25 = columns_of(record_from_array(np.reshape(numbered(25), (1, 25, 3))))
    assert [body_25[name] for name in ("nose", "right_shoulder", "left_hip", "right_heel")] == [0, 2, 12, 24]
    assert len(record_from_array(np.zeros((0, 17, 2))).observations) == 0
    with pytest.raises(InputError, match=r"\(1, 2, 17\), not \(N, K, 2 or 3\)"):
        record_from_array(POINTS.T[None])


@pytest.mark.parametrize(
    ("points", "cause"),
    [(POINTS * (8, 1), "wholly outside"), (POINTS * (1, -1), "wholly outside"), (POINTS / SIZE * 100, "not percent")],
)
def test_keypoints_that_are_not_in_the_photos_pixels(read, points, cause):
    (from_file,) = read([person(keypoints=flat(2, points), bbox=None)])
    for record in (from_file, record_from_array(points[None])):
        with pytest.raises(InputError, match=cause):
            record.for_photo(SIZE)


def test_people_may_be_cut_by_the_frame_or_alone_in_its_corner(read):
    cut, small = POINTS + np.array([0, 400]), POINTS / 5
    records = read([person(image_id=i, keypoints=flat(2, each), bbox=None) for i, each in enumerate([cut, small])])
    for record, points in zip(records, (cut, small), strict=True):
        assert record.for_photo(SIZE).observations.keypoints[0, :17].tolist() == points.tolist()


def test_finding_a_photos_record(read):
    names = ["left\\a.jpg", "right/a.jpg", "b.jpg", "b.png", "cafe\u0301.jpg", None]
    index = RecordIndex(read(coco(images=[{"id": i, "file_name": name} for i, name in enumerate(names)])))
    photos = ["x/left/a.jpg", "right/a.jpg", "b.jpg", "y/b.png", "CAF\u00c9.JPG", "0005.jpg"]
    assert [index.find(photo).image_id for photo in photos] == list("012345")
    assert index.find("2.jpg") is None
    for photo in ("a.jpg", "b.webp"):
        with pytest.raises(InputError, match="could be"):
            index.find(photo)


@pytest.mark.parametrize(("name", "stem"), [("../../up.jpg", "up"), ("...jpg", "image"), ("/", "image")])
def test_a_stem_stays_inside_the_output_folder(read, name, stem):
    assert read(coco(images=[{"id": 1, "file_name": name}]))[0].stem == stem


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (
            coco(person(iscrowd=1), person(keypoints=[5, np.nan, *flat()[2:]])),
            r"annotations\[1\].keypoints\[1\] is nan",
        ),
        (coco(person(), person(), person(keypoints=flat()[:-1])), r"annotations\[2\].keypoints has 50 numbers, not 51"),
        (coco(person(keypoints=POINTS.ravel().tolist())), "has 34 numbers"),
        (coco(person(keypoints=numbered(25))), "has 75 numbers"),
        (coco(person(keypoints=flat(2, POINTS / 640))), "keypoints must be in pixels"),
        (coco(person(keypoints=flat(2, POINTS * 8))), "outside the image"),
        (coco(person(keypoints=flat(87))), "confidence 87"),
        (coco(person(keypoints=["a"] * 51)), r"annotations\[0\].keypoints\[0\]"),
        (coco(person(bbox=[0.1, 0.1, 0.2, 0.7])), "bbox must be in pixels"),
        (coco(person(bbox=[93, 25, 192, 381])), "x0, y0, x1, y1"),
        (coco(person(bbox=[1, 2, -3, 4])), "negative"),
        (coco(person(bbox=[1, 2, 3])), "bbox has 3 numbers"),
        (coco(person(score=np.nan)), "score"),
        (coco(person(score=np.inf)), "score"),
        (coco(person(image_id=9)), "not in images"),
        (coco(images=[{"id": 1, "file_name": "a.jpg"}, {"id": 1, "file_name": "b.jpg"}]), "used twice"),
        (coco(images=[{"id": 1, "width": 10**6, "height": 10**6}]), "the limit"),
        (coco(person(), categories=[{"id": 1, "name": "dog", "keypoints": ["paw"] * 17}]), 'no "person"'),
        ({"people": [{"pose_keypoints_2d": flat()}]}, r"people\[0\].pose_keypoints_2d has 51 numbers"),
        ({"people": [{"box": BOX}]}, "pose_keypoints_2d is missing"),
        ([mmpose(keypoints=np.ones((17, 3)).tolist())], r"\[0\].keypoints\[0\]"),
        ([mmpose(keypoint_scores=[0.5])], r"\[0\].keypoint_scores has the shape"),
        ({"meta_info": {"keypoint_id2name": {"0": "paw"}}, "instance_info": []}, "a person's keypoints"),
        ([ultralytics(), ultralytics(**{"class": 1})], "2 classes"),
        ({"frames": []}, "expected COCO"),
    ],
)
def test_a_bad_file_gets_a_message_with_the_field(read, document, cause):
    with pytest.raises(InputError, match=rf"people\.json: .*{cause}"):
        read(document)


def test_too_many_people_in_one_image(read, monkeypatch):
    monkeypatch.setattr(documents, "MAX_PEOPLE", 1)
    assert len(read([person(), person(image_id=2)])) == 2
    with pytest.raises(InputError, match="2 people in one image"):
        read([person(), person()])


NUMBER = st.floats() | st.integers() | st.floats(0, 2)
ANY = NUMBER | st.none() | st.text(max_size=2) | st.lists(NUMBER, max_size=4) | NUMBER.map(lambda x: [x, 9, x] * 17)


@settings(derandomize=True, max_examples=100, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([*person(), "score", "iscrowd"]), ANY)
def test_any_value_gives_finite_observations_or_a_message(read, key, value):
    try:
        seen = read(coco(person(), person(**{key: value})))[0].observations
    except InputError:
        return
    assert all(np.isfinite(field).all() for field in seen.columns())
    assert (seen.boxes[:, 2:] > seen.boxes[:, :2]).all()


def test_run_lengths_agree_with_pycocotools(read):
    mask = np.kron(np.random.default_rng(0).random((12, 16)) < 0.3, np.ones((40, 40), np.uint8))
    packed = coco_mask.encode(np.asfortranarray(mask))
    (record,) = read(coco(person(), person(segmentation=packed | {"counts": packed["counts"].decode()})))
    assert (person_map(record, (640, 480)) == np.where(mask, 1, -1)).all()
    assert (person_map(record, (64, 48)) == np.where(mask, 1, -1)[5::10, 5::10]).all()


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_polygons_agree_with_pycocotools(read):
    polygons = [[-20, 30.2, 300.4, 80, 150, 200.7, 280, 500, 40, 300], [400, 10, 600, 10, 500, 200]]
    theirs = coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, 480, 640))) > 0
    ours = person_map(read(coco(person(segmentation=polygons)))[0], (640, 480)) == 0
    assert (ours != theirs).sum() < 0.005 * theirs.sum()


def test_the_smaller_person_shows(read):
    small, large = {"size": [2, 4], "counts": [2, 1, 5]}, [[0, 0, 3, 0, 3, 2, 0, 2]]
    (record,) = read([person(segmentation=small), person(segmentation=large)])
    assert person_map(record, (4, 2)).tolist() == [[1, 0, 1, -1], [1, 1, 1, -1]]
    with pytest.raises(InputError, match="do not cover an image of 5×2"):
        person_map(record, (5, 2))
