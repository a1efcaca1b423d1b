import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from export.scenes import crowd, four, standing_at

from crowdmesh.export.table import encode_people


def rows_of(scene):
    return list(csv.DictReader(io.StringIO(encode_people(scene).decode("utf-8-sig"), newline="")))


def column(scene, name):
    return [float(row[name]) for row in rows_of(scene)]


def test_the_table_gives_the_truth_on_the_ground():
    scene = four()
    assert (column(scene, "x_m"), column(scene, "y_m")) == ([-2, 1, 2, -0.5], [6, 10, 7, 7.5])
    assert column(scene, "z_m") == [0] * 4
    assert column(scene, "height_m") == [1.8, 1.65, 1.2, 1.72]
    assert column(scene, "distance_m")[0] == pytest.approx(np.linalg.norm([2, 6, 2.6]), abs=1e-3)
    assert column(scene, "distance_std_m") == pytest.approx(scene.places.distance_std, abs=1e-3)
    assert column(scene, "height_std_m") == pytest.approx(scene.places.height_std, abs=1e-3)
    assert column(scene, "facing_deg") == [180, 90, 225, 0]


def test_someone_at_a_bearing_of_90_has_their_nose_to_the_right():
    [person] = standing_at([(0, 5)], [1.7], [90]).people
    assert person.joints["nose"][0] > person.joints["left_ear"][0] + 0.05


def test_nearest_neighbours_agree_with_all_distances():
    scene = crowd(40)
    distances = scene.distances() + np.diag([np.inf] * 40)
    assert column(scene, "nearest_person") == distances.argmin(axis=1).tolist()
    assert column(scene, "nearest_m") == pytest.approx(distances.min(axis=1), abs=1e-3)


def test_nobody_is_their_own_neighbour():
    assert column(standing_at([(0, 5), (0, 5)], [1.7, 1.7], [0, 0]), "nearest_person") == [1, 0]
    assert [(row["nearest_person"], row["nearest_m"]) for row in rows_of(crowd(1))] == [("", "")]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *((name, f"'{name}") for name in ("=1+1.jpg", "+1.jpg", "-1.jpg", "@SUM(1).jpg", " =1.jpg", "\uff1d1.jpg")),
        ("a;=1+1;.jpg", "a;'=1+1;.jpg"),
        *((name, name) for name in ("a-b=c.jpg", 'one, "two"\nthree.jpg', "写真.jpg")),
    ],
)
def test_a_file_name_stays_text(name, cell):
    assert rows_of(crowd(1, image=name))[0]["image"] == cell


def test_only_other_scripts_need_a_byte_order_mark():
    assert encode_people(four()).startswith(b"person,")
    assert encode_people(replace(four(), image="é.jpg")).startswith(b"\xef\xbb\xbfperson,")
