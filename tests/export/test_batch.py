import csv
import json

import pytest
from export.scenes import crowd

from crowdmesh.errors import InputError
from crowdmesh.export import write_outputs
from crowdmesh.export.batch import page_for, write_batch

OUTPUTS = ["scene", "csv", "coco", "viewer"]


def results(out, outputs=OUTPUTS):
    folders = [out / "=day 1" / "a", out / "夜" / "a", out / "empty"]
    for folder, count in zip(folders, [2, 1, 0], strict=True):
        write_outputs(crowd(count, image="-a.jpg"), None, folder, outputs)
    return folders


def test_one_table_tells_photos_of_one_name_apart(tmp_path):
    folders = results(tmp_path)
    for _ in range(2):
        table, coco, _ = write_batch(tmp_path, folders, OUTPUTS)
    with table.open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["folder"], row["image"], row["person"]) for row in csv.DictReader(file)]
    assert rows == [("'=day 1/a", "'-a.jpg", "0"), ("'=day 1/a", "'-a.jpg", "1"), ("夜/a", "'-a.jpg", "0")]
    assert [result["folder"] for result in json.loads(coco.read_bytes())] == ["=day 1/a", "=day 1/a", "夜/a"]


@pytest.mark.parametrize("name", ["index.html", "people.csv", "coco.json"])
def test_someone_else_s_file_is_left_alone(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}: not written"):
        write_batch(tmp_path, results(tmp_path), OUTPUTS)
    assert (tmp_path / name).read_text() == "mine"
    assert len([path for path in tmp_path.iterdir() if path.is_file()]) == 3


def test_a_table_that_was_edited_is_named(tmp_path):
    folders = results(tmp_path, ["csv"])
    (folders[1] / "people.csv").write_text("person;image\n0;a.jpg\n")
    with pytest.raises(InputError, match=r"夜.a.people\.csv: missing, or changed"):
        write_batch(tmp_path, folders, ["csv"])


def test_a_page_is_found_or_made_for_whatever_is_named(tmp_path):
    first, second, _ = results(tmp_path, ["scene"])
    (tmp_path / "game").mkdir()
    (tmp_path / "game" / "scene.json").write_text("{}")
    assert page_for(first / "scene.json") == page_for(first) == page_for(first / "viewer.html") == first / "viewer.html"
    assert page_for(tmp_path) == tmp_path / "index.html"
    assert (second / "viewer.html").exists()
    assert (tmp_path / "index.html").read_text("utf-8").count("<li>") == 3
    for path, cause in [
        ("game", "holds no result"),
        ("nothing", "no such file"),
        ("game/scene.json", "not a crowdmesh"),
    ]:
        with pytest.raises(InputError, match=cause):
            page_for(tmp_path / path)
