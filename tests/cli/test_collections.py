import csv
import errno
import json
import os
import shutil
from pathlib import Path, PurePosixPath

import pytest
from command_line import files_under, write_camera, write_keypoints, write_photo
from PIL import Image

from crowdmesh.batch.discovery import find_sources
from crowdmesh.batch.source import Source
from crowdmesh.batch.store import ResultStore
from crowdmesh.pipeline import stages
from crowdmesh.pipeline.settings import Settings
from crowdmesh.relation.architecture import SHIPPED_WEIGHTS

pytestmark = pytest.mark.usefixtures("seen_photos")
QUICK = "reconstruct --ground none --outputs scene"


def image_of(folder):
    return json.loads(Path(folder, "scene.json").read_text())["image"]


def table_of(out):
    with Path(out, "people.csv").open(encoding="utf-8-sig") as file:
        return [(row["folder"], row["image"]) for row in csv.DictReader(file)]


def test_a_folder_is_searched_to_any_depth_and_gathered(command):
    for name in ("a.JPG", "day 2/ä 写真.png", ".thumbnails/c.jpg", "._a.jpg"):
        write_photo(f"in/{name}")
    Path("in/notes.txt").write_text("not a photo")
    Path("in/day 2/loop").symlink_to("..")
    command(f"{QUICK},csv,viewer in in/a.JPG").succeeded()
    assert table_of("out") == [("a", "a.JPG"), ("day 2/ä 写真", "ä 写真.png")]
    assert "2 photos" in Path("out/index.html").read_text()


def test_the_table_covers_earlier_runs_and_never_goes_stale(command):
    ResultStore(Path("out"), [Source(PurePosixPath("demo.png"))]).put(
        0, "", {"people.csv": b"", "painted.png": b""}, False
    )
    for name in "ab":
        command(f"{QUICK},csv", write_photo(f"{name}.jpg")).succeeded()
    assert table_of("out") == [("a", "a.jpg"), ("b", "b.jpg")]
    command(f"{QUICK} a.jpg --focal 500").succeeded()
    assert table_of("out") == [("b", "b.jpg")]


def test_a_rerun_redoes_exactly_what_changed(command, seen_photos):
    def redone(more=""):
        seen_photos.clear()
        command(f"{QUICK} in --camera camera.json --weights w.safetensors {more}").succeeded()
        return seen_photos

    write_photo("in/a.jpg"), write_photo("in/b.jpg"), write_camera("camera.json")
    shutil.copy(SHIPPED_WEIGHTS, "w.safetensors")
    both = ["a.jpg", "b.jpg"]
    assert redone() == both
    assert redone() == []
    write_photo("in/a.jpg"), write_camera("camera.json")
    assert redone() == []
    write_photo("in/a.jpg", grey=9)
    assert redone() == ["a.jpg"]
    Path("out/b/scene.json").unlink()
    assert redone() == ["b.jpg"]
    write_camera("camera.json", fx=310)
    assert redone() == both
    weights = Path("w.safetensors").read_bytes()
    Path("w.safetensors").write_bytes(weights[:-2] + bytes([weights[-2] ^ 1]) + weights[-1:])
    assert redone() == both
    assert redone("--pitch 5") == both
    assert redone("--pitch 5 --force") == both
    assert sorted(files_under("out")) == ["a/scene.json", "b/scene.json"]


def test_changed_keypoints_redo_only_their_image(command):
    document = json.loads(write_keypoints("k.json", ["a.jpg", "../../b.jpg"]).read_text())
    command(f"{QUICK} --keypoints k.json").succeeded()
    document["annotations"].pop()
    Path("k.json").write_text(json.dumps(document))
    assert "1 already done, 1 reconstructed" in command(f"{QUICK} --keypoints k.json").succeeded()
    assert sorted(files_under("out")) == ["a/scene.json", "b/scene.json"]


def test_moving_the_photos_or_the_results_redoes_nothing(command, seen_photos):
    command(QUICK, write_photo("in/a.jpg").parent).succeeded()
    Path("in").rename("moved")
    command(f"{QUICK} moved").succeeded()
    Path("deeper").mkdir()
    command(f"{QUICK} moved -o", Path("out").rename("deeper/out")).succeeded()
    assert seen_photos == ["a.jpg"]


def copied_away(old, new):
    """As a move to another disk does it: the files are new ones."""
    shutil.copytree(old, new, copy_function=shutil.copyfile)
    shutil.rmtree(old)


@pytest.mark.parametrize("move", [os.renames, copied_away])
@pytest.mark.parametrize(
    ("old", "new", "given", "folder"), [("in", "disk", "disk", "day"), ("in/day", "in/trip/day", "in", "trip/day")]
)
def test_a_moved_folder_is_counted_once(command, move, old, new, given, folder):
    write_photo("in/day/a.jpg"), write_photo("in/day/copy.jpg"), write_photo("in/day/b.jpg", grey=9)
    command(f"{QUICK},csv in").succeeded()
    move(old, new)
    command(f"{QUICK},csv {given}").succeeded()
    assert table_of("out") == [(f"{folder}/{stem}", f"{stem}.jpg") for stem in ("a", "b", "copy")]
    assert len(files_under("out")) == 7
    write_photo(next(Path(given).rglob("b.jpg")), grey=50)
    assert "2 already done, 1 reconstructed" in command(f"{QUICK},csv {given}").succeeded()
    assert len(table_of("out")) == 3


def test_a_renamed_photo_has_only_its_new_name_and_the_users_files_stay(command):
    write_photo("in/a.jpg"), write_photo("in/b.jpg", grey=9)
    command(f"{QUICK},csv in").succeeded()
    Path("out/b/people.csv").write_text("my notes")
    Path("in/a.jpg").rename("in/x.jpg"), Path("in/b.jpg").rename("in/y.jpg")
    command(f"{QUICK},csv in").succeeded()
    assert table_of("out") == [("x", "x.jpg"), ("y", "y.jpg")]
    assert not Path("out/a").exists() and files_under("out/b") == {"people.csv": b"my notes"}


def test_a_moved_keypoint_file_is_counted_once(command):
    command(f"{QUICK},csv --keypoints", write_keypoints("k.json", ["a.jpg", "b.jpg"])).succeeded()
    assert "2 already done" in command(f"{QUICK},csv --keypoints", Path("k.json").rename("new.json")).succeeded()
    assert {folder for folder, _ in table_of("out")} == {"a", "b"}


def test_pictures_that_are_not_read_are_named(command, caplog):
    write_photo("in/a.jpg")
    for name in ("b.CR3", "c.nef", "d.jxl", "notes.txt"):
        Path("in", name).write_text("content")
    assert command(f"{QUICK} in").status == 0
    assert all(words in caplog.text for words in ("b.CR3' and 1 more", "RAW", "d.jxl"))
    assert "notes.txt" not in caplog.text


@pytest.mark.parametrize("together", [True, False])
def test_like_names_never_overwrite_each_other(command, seen_photos, together):
    photos = [write_photo(name) for name in ("x/a.jpg", "x/a.png", "y/a.jpg", "z/A.jpg", "x/a-2.jpg")]
    for given in [photos] if together else [[photo] for photo in photos]:
        command(QUICK, *given).succeeded()
    before = files_under("out")
    assert len({name.lower() for name in before}) == len(photos)
    assert image_of("out/a") == "a.jpg"
    command(QUICK, *photos[::-1]).succeeded()
    assert (files_under("out"), len(seen_photos)) == (before, len(photos))


def test_two_runs_at_once_do_not_share_a_folder(command):
    first, second = (
        ResultStore(Path("out"), find_sources([write_photo(f"{side}/a.jpg")], Settings())) for side in "xy"
    )
    first.put(0, "", {"scene.json": b"first"}, force=False)
    second.put(0, "", {"scene.json": b"second"}, force=False)
    assert files_under("out") == {"a/scene.json": b"first", "a-2/scene.json": b"second"}


def test_broken_files_are_named_and_the_rest_finish(command):
    write_photo("in/z.jpg")
    Path("in/cut.jpg").write_bytes(Path("in/z.jpg").read_bytes()[:700])
    Path("in/text\n.png").write_text("hello")
    ran = command(f"{QUICK} in gone.jpg")
    assert ran.status == 1
    assert sorted(line.split(": ")[1] for line in ran.err.splitlines()) == ["gone.jpg", "in/cut.jpg", "in/text\\n.png"]
    assert list(files_under("out")) == ["z/scene.json"]


def test_a_name_that_is_not_utf8_is_done_once(command, seen_photos):
    try:
        photo = write_photo(os.fsdecode(b"in/caf\xe9.jpg"))
    except OSError:
        pytest.skip("this file system refuses such names")
    for _ in range(2):
        command(f"{QUICK},csv,viewer", photo.parent).succeeded()
    assert len(seen_photos) == 1


def test_other_peoples_files_are_never_touched(command):
    theirs = dict.fromkeys(("a/plan.png", "b", "c/notes.txt", "sub", "people.csv"), b"mine")
    for name, content in theirs.items():
        Path("out", name).parent.mkdir(exist_ok=True, parents=True)
        Path("out", name).write_bytes(content)
    for name in ("a", "b", "c", "sub/d"):
        write_photo(f"in/{name}.jpg")
    command(f"{QUICK},csv,viewer in --force").refused("people.csv", "not written")
    assert theirs.items() <= files_under("out").items()
    assert [image_of(f"out/{name}") for name in ("a-2", "b-2", "c", "d")] == ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
    assert Path("out/index.html").exists()
    command(f"{QUICK} in").succeeded()


def test_an_edited_output_is_replaced_only_by_force(command):
    command(f"{QUICK},csv", write_photo("a.jpg")).succeeded()
    Path("out/a/people.csv").write_text("my notes")
    Path("out/a/scene.obj").write_text("my model")
    command(f"{QUICK} a.jpg --focal 400").refused("people.csv", "--force")
    assert Path("out/a/people.csv").read_text() == "my notes"
    command(f"{QUICK},obj a.jpg --force").refused("scene.obj")
    command(f"{QUICK},csv a.jpg --force").succeeded()
    assert Path("out/a/people.csv").read_text() != "my notes"
    assert Path("out/a/scene.obj").read_text() == "my model"


def test_outputs_of_other_settings_do_not_stay(command):
    command(f"{QUICK},csv", write_photo("a.jpg")).succeeded()
    command(f"{QUICK},npz a.jpg").succeeded()
    command("view out/a --no-browser").succeeded()
    assert sorted(files_under("out/a")) == ["people.csv", "scene.json", "scene.npz", "viewer.html"]
    command(f"{QUICK} a.jpg --focal 400").succeeded()
    assert list(files_under("out/a")) == ["scene.json"]


def test_our_pictures_are_never_inputs(command, seen_photos):
    write_photo("in/a.jpg"), write_photo("in/house/plan.png")
    command("reconstruct in -o in --outputs overlay").succeeded()
    command(f"{QUICK} in -o elsewhere").succeeded()
    assert seen_photos == ["a.jpg", "plan.png"] * 2
    command(f"{QUICK} in/a/overlay.jpg").refused("made by crowdmesh")


def test_no_path_or_exif_reaches_an_output(command, tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "SecretMaker"
    exif.get_ifd(0x8825).update({1: "N", 0x12: "SecretDatum"})
    photo = write_photo(tmp_path / "SecretFolder/a.jpg", exif=exif)
    command("reconstruct --outputs scene,glb,overlay,plan,viewer,csv,obj,npz,coco,groups", photo.parent).succeeded()
    written = [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    assert len(written) >= 13
    assert not any(word in content for content in written for word in (b"Secret", b"Exif\0", bytes(tmp_path)))


class Killed(BaseException):
    pass


@pytest.mark.parametrize("over_an_old_result", [False, True])
def test_a_kill_at_any_step_leaves_whole_results_and_a_rerun_mends(command, monkeypatch, over_an_old_result):
    line = f"{QUICK},csv a.jpg --focal 400 -o"
    write_photo("a.jpg")
    command(f"{QUICK},csv,npz a.jpg -o old").succeeded()
    command(line, "new").succeeded()
    old, new = files_under("old"), files_under("new")

    def dying(step):
        def counted(*arguments, **options):
            nonlocal steps_left
            if (steps_left := steps_left - 1) < 0:
                raise Killed
            return step(*arguments, **options)

        return counted

    for steps in range(100):
        out, steps_left = f"out{steps}", steps
        if over_an_old_result:
            shutil.copytree("old", out)
        with monkeypatch.context() as patch:
            for name in ("write_bytes", "replace", "rename", "unlink"):
                patch.setattr(Path, name, dying(getattr(Path, name)))
            patch.setattr(shutil, "rmtree", dying(shutil.rmtree))
            try:
                command(line, out).succeeded()
                break
            except Killed:
                left = files_under(out)
        if "a/scene.json" in left or not over_an_old_result:
            assert left in (old, new, {})
        assert left.items() <= old.items() or left.items() <= new.items()
        command(line, out).succeeded()
        assert files_under(out) == new
    assert 5 < steps < 99


def test_a_full_disk_is_one_line_and_keeps_the_old_results(command, monkeypatch):
    write_photo("in/a.jpg"), write_photo("in/b.jpg")
    command(f"{QUICK} in").succeeded()
    before = files_under("out")

    def full(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", full)
    command(f"{QUICK} in --focal 400").refused("out", "no space left")
    assert files_under("out") == before


def test_ctrl_c_is_one_line_and_keeps_what_is_finished(command, monkeypatch, seen_photos):
    def perceive(photo, *_, real=stages.perceive):
        if seen_photos:
            raise KeyboardInterrupt
        return real(photo)

    monkeypatch.setattr(stages, "perceive", perceive)
    ran = command(QUICK, write_photo("a.jpg"), write_photo("b.jpg"))
    ran.refused("interrupted")
    assert (ran.status, list(files_under("out"))) == (130, ["a/scene.json"])


def test_a_focal_length_that_suits_only_some_photos_does_not_stop_the_rest(command):
    write_photo("in/b.jpg")
    Image.new("RGB", (3000, 2000)).save("in/a.jpg")
    command(f"{QUICK} in --focal 400").refused("a.jpg", "too short")
    assert Path("out/b/scene.json").exists()


def test_force_never_deletes_an_edited_output_that_it_does_not_write(command):
    write_photo("a.jpg")
    command(f"{QUICK},csv a.jpg").succeeded()
    Path("out/a/people.csv").write_text("my notes")
    command(f"{QUICK} a.jpg --force").succeeded()
    assert Path("out/a/people.csv").read_text() == "my notes"


def test_rows_added_to_the_table_of_a_collection_are_kept(command):
    write_photo("in/a.jpg")
    command(f"{QUICK},csv in").succeeded()
    table = Path("out/people.csv")
    table.write_bytes(edited := table.read_bytes() + b"my,row\r\n")
    for _ in range(2):
        command(f"{QUICK},csv in").refused("people.csv", "edited")
    assert table.read_bytes() == edited
    table.unlink()
    command(f"{QUICK},csv in").succeeded()
