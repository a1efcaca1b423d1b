import json
import re
from pathlib import Path

import numpy as np
import pytest
import typer
from command_line import true_bodies, write_camera, write_keypoints, write_photo
from keypoint_videos import write_clip, write_keypoint_video
from placement.staging import foreign, scattered, stage
from support import ROOT

from crowdmesh.cli.app import app

COMMANDS, API, PLACEMENT = ((ROOT / f"docs/{page}.md").read_text("utf-8") for page in ("commands", "api", "placement"))
README, PAGES = (ROOT / "README.md").read_text("utf-8"), [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
RELEASED = Path(__file__).with_name("released_manual.txt").read_text("utf-8")


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", page, re.DOTALL)


@pytest.fixture
def users_files(command, seen_photos, monkeypatch):
    monkeypatch.setattr("webbrowser.open", bool)
    write_photo("photo.jpg"), write_photo("photos/a.jpg")
    write_camera("camera.json"), write_keypoints("keypoints.json")
    write_clip("clip.mp4", 2), write_keypoint_video("poses.json")
    Path("gt.txt").write_text("1,1,100,60,40,120,1,1,1\n")
    np.savez("bodies.npz", joints=true_bodies().keypoints()[:, :17], joint_order="coco")
    frame = {"image": "photo.jpg", "people": [{"box": [210, 70, 270, 180], "height": 1.7}]}
    Path("truth.json").write_text(json.dumps({"frames": [frame]}))


@pytest.fixture
def users_arrays():
    scene = stage(*scattered(4))
    return vars(scene) | {"foreign_bodies": foreign(scene.bodies), "frames": [scene.observations] * 2}


@pytest.mark.parametrize("manual", [COMMANDS, RELEASED], ids=["current", "released"])
def test_the_commands_in_the_manual_run(command, users_files, manual):
    lines = "".join(examples(manual, "sh")).splitlines()
    assert len(lines) > 10
    for line in lines:
        assert command(line.removeprefix("crowdmesh ").removesuffix("--ray auto")).succeeded(), line


def test_the_python_in_the_readme_runs(users_files):
    exec("".join(examples(README, "python")), {})
    assert Path("out/scene.json").exists()


@pytest.mark.parametrize("manual", [API + PLACEMENT, RELEASED], ids=["current", "released"])
def test_the_python_in_the_manual_runs(users_files, users_arrays, capfd, manual):
    for example in examples(manual, "python"):
        exec(example, users_arrays)
    assert len(users_arrays["placed"].bodies) == 4 and users_arrays["placed"].ground
    assert "missing.jpg: no such file or directory" in capfd.readouterr().out
    assert Path("meshes/scene.obj").exists() and Path("placed.npz").exists()


@pytest.mark.parametrize("name", ["demo", "reconstruct", "view", "measure", "place", "evaluate", "models"])
def test_every_option_is_in_the_manual(name):
    for parameter in typer.main.get_command(app).commands[name].params:
        flags = [flag for flag in (*parameter.opts, *parameter.secondary_opts) if flag.startswith("--")]
        assert not flags or any(re.search(f"`{flag}[ `]", COMMANDS) for flag in flags), flags


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall("^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = [
        f"{page.name}: {path}#{anchor}"
        for page in PAGES
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
        if not (target := page.parent / path if path else page).exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert [page for page in PAGES if f"]({page.relative_to(ROOT).as_posix()})" not in README] == [ROOT / "README.md"]
