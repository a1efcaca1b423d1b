import re
from pathlib import Path

import numpy as np
import pandas as pd
import pedpy
import pytest
from command_line import files_under
from paths import along, cut_together, held
from PIL import Image
from scipy.spatial.transform import RigidTransform, Rotation
from support import ROOT
from walking import three, walking

from crowdmesh.errors import InputError
from crowdmesh.export.measures import write_measures
from crowdmesh.export.tracks import write_trajectories
from crowdmesh.measures import measure
from crowdmesh.scene.video_storage import write_video

pytestmark = pytest.mark.filterwarnings("error")

LINE = 0, 5, 0, 10
CONVEX = [(-2, 6), (2.1, 6.5), (1.5, 10), (-1, 9)]
L_SHAPE = [(-2, 6), (2.1, 6), (2.1, 8.1), (0.2, 8.1), (0.2, 10), (-2, 10)]


def at_x(*xs, y=7.0):
    return np.c_[xs, np.full(len(xs), y)]


def counts(paths, line=LINE, **options):
    totals = measure(along(paths, chunk=3), line, **options).line_totals
    return int(totals["left_to_right"][0]), int(totals["right_to_left"][0])


def wandering(chunk=64):
    rng, times = np.random.default_rng(0), np.arange(200)[:, None] / 10
    waves = (np.sin(times * rng.uniform(0.2, 0.5, 2) + rng.uniform(0, 6, 2)) for _ in range(12))
    return along([(0, 8) + 3 * wave[: 200 - 9 * i] for i, wave in enumerate(waves)], chunk=chunk)


def test_a_crossing_has_its_direction_time_and_place():
    found = pd.DataFrame(measure(three(), {"up": [0.01, 5, 0.01, 10], "down": [0.01, 10, 0.01, 5]}).crossings)
    assert found[["line", "id", "frame", "direction"]].to_numpy().tolist() == [
        ["up", 0, 63, "left_to_right"],
        ["down", 0, 63, "right_to_left"],
    ]
    assert found[["time_s", "x_m", "y_m", "speed_m_s"]].to_numpy()[0] == pytest.approx([3.01 / 1.2, 0.01, 9, 1.2])


JITTER = [-0.1, 0.1] * 10


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (at_x(-1, *JITTER, 1), (1, 0)),
        (at_x(-1, *JITTER, -1), (0, 0)),
        (at_x(*JITTER), (0, 0)),
        (at_x(-1, 1, -1, 1), (2, 1)),
        (at_x(0.1, -0.1, -1), (0, 1)),
        (at_x(-1, -0.1, 0.1), (1, 0)),
        (at_x(-1, 0, 0, 0, 1), (1, 0)),
        (at_x(-1, 1, y=10.1), (0, 0)),
        (np.r_[at_x(-1, 1), at_x(1, -1, y=12), at_x(-1, 1)], (2, 0)),
    ],
    ids=["lingers", "turns back", "stands", "paces", "starts near", "ends near", "rests on it", "passes by", "laps"],
)
def test_each_passage_counts_once(path, expected):
    assert counts([path]) == expected
    assert counts([path], (0, 10, 0, 5)) == expected[::-1]


def test_with_no_margin_every_crossing_counts():
    assert counts([at_x(-1, *JITTER, 1)], margin=0) == (10, 9)


def test_an_area_has_the_true_count_density_speed_and_dwell():
    found = measure(three(), areas=[[-1.21, 8.5, 1.19, 9.1], [3, 8.5, 1, 7.5]])
    dwell, totals = pd.DataFrame(found.dwell), pd.DataFrame(found.area_totals)
    assert dwell.area.tolist() == ["area 1", "area 2"] and dwell.complete.tolist() == [1, 0]
    assert dwell.iloc[:, 1:6].to_numpy() == pytest.approx(np.array([[0, 1.52, 3.52, 2, 1.2], [2, 1, 3, 2, 0]]))
    assert totals.mean_density_per_m2.to_numpy() == pytest.approx([0.5 / 1.44, 0.5 / 2])
    second = pd.DataFrame(found.occupancy).query("area == 'area 2'").set_index("frame")
    assert second["count"].tolist() == [0] * 25 + [1] * 50 + [0] * 25
    assert second.mean_dwell_s[74] == pytest.approx(2) and np.isnan(second.mean_speed_m_s[75])
    assert found.heatmap["dwell_s"].sum() == pytest.approx(4 + 3 + 2)


def test_our_figures_agree_with_pedpys(tmp_path):
    video, ends = wandering(), [(-1, 6), (1.5, 10)]
    write_trajectories(video, tmp_path / "paths.txt")
    theirs = pedpy.load_trajectory(trajectory_file=tmp_path / "paths.txt")
    ours, line, area = (
        measure(video, ends, CONVEX, margin=0),
        pedpy.MeasurementLine(ends),
        pedpy.MeasurementArea(CONVEX),
    )

    crossings = pedpy.methods.method_utils.compute_crossing_frames(traj_data=theirs, measurement_line=line)
    assert len(crossings) > crossings.id.nunique() > 5
    assert sorted(crossings.to_numpy().tolist()) == sorted(
        np.c_[ours.crossings["id"], ours.crossings["frame"]].tolist()
    )
    so_far, _ = pedpy.compute_n_t(traj_data=theirs, measurement_line=line)
    assert ours.line_totals["people"] == so_far.cumulative_pedestrians.max()
    density = pedpy.compute_classic_density(traj_data=theirs, measurement_area=area).density
    assert ours.occupancy["density_per_m2"] == pytest.approx(density.to_numpy())
    each = pedpy.compute_individual_speed(
        traj_data=theirs, frame_step=1, speed_calculation=pedpy.SpeedCalculation.BORDER_SINGLE_SIDED
    )
    speed = pedpy.compute_mean_speed_per_frame(traj_data=theirs, individual_speed=each, measurement_area=area).speed
    assert np.nan_to_num(ours.occupancy["mean_speed_m_s"]) == pytest.approx(speed.to_numpy(), abs=1e-3)


def test_a_concave_area_holds_those_of_its_parts():
    found = measure(wandering(), areas=[L_SHAPE, (-2, 6, 2.1, 8.1), (-2, 8.1, 0.2, 10)])
    whole, *parts = found.occupancy["count"].reshape(3, -1)
    assert (whole == sum(parts)).all() and all(part.any() for part in parts)
    assert found.area_totals["size_m2"][0] == pytest.approx(found.area_totals["size_m2"][1:].sum())


def test_chunks_change_nothing():
    one, many = (measure(wandering(chunk), LINE, L_SHAPE) for chunk in (200, 7))
    for name in ("line_totals", "crossings", "area_totals", "occupancy", "dwell", "heatmap"):
        pd.testing.assert_frame_equal(*(pd.DataFrame(getattr(each, name)) for each in (one, many)))


@pytest.mark.parametrize("turn", [(0, 0, 0.6), (-np.pi / 2, 0, 0)], ids=["survey", "y up"])
def test_a_users_frame_changes_nothing(turn, caplog, tmp_path):
    frame, z_up = RigidTransform.from_components([512345.6, 5412345.7, 312], Rotation.from_rotvec(turn)), not turn[0]
    shapes = np.array([(0.01, 5), (0.01, 12)]), np.array(L_SHAPE)
    moved = [frame.apply(np.c_[shape, 0 * shape[:, 0]])[:, :2] if z_up else shape for shape in shapes]
    plain, users = measure(three(), *shapes), measure(three(world_from_ground=frame), *moved)
    assert users.crossings["time_s"] == pytest.approx(plain.crossings["time_s"])
    pd.testing.assert_frame_equal(pd.DataFrame(users.area_totals), pd.DataFrame(plain.area_totals))
    assert ("not up" in caplog.text) != z_up
    write_measures(users, tmp_path)
    assert np.abs(pd.read_csv(tmp_path / "crossings.csv").y_m - users.crossings["y_m"]).max() < 6e-4


def test_a_shot_must_be_chosen_only_if_several_have_people():
    first, nobody = held(three()), held(walking([], np.arange(5) / 25))
    assert measure(cut_together(nobody, first), LINE).crossings["frame"].tolist() == [5 + 63]
    with pytest.raises(InputError, match=r"shot: .*0 \(from 0.0 s\), 1 \(from 4.0 s\)"):
        measure(cut_together(first, first))
    assert measure(cut_together(first, first), LINE, shot=1).crossings["id"].tolist() == [3]


def test_a_video_of_nobody_measures_zero(tmp_path):
    write_measures(measure(walking([], np.arange(5) / 25), LINE, L_SHAPE), tmp_path)
    assert pd.read_csv(tmp_path / "line_totals.csv").people.tolist() == [0]
    assert pd.read_csv(tmp_path / "occupancy.csv")["count"].tolist() == [0] * 5
    assert pd.read_csv(tmp_path / "crossings.csv").empty


@pytest.fixture
def clip(command):
    Path("out/clip").mkdir(parents=True)
    write_video(video := held(three()), Path("out/clip/video.npz"))
    write_trajectories(video, Path("out/clip/trajectories.txt"))
    Path("doors.csv").write_text("x0,y0,x1,y1\n-1,7,-1,14\n1,14,1,7\n")
    Path("square.csv").write_text("x,y\n-2,8\n3,8\n3,11\n-2,11\n-2,8\n")
    return command


def test_files_and_negative_numbers_give_the_same(clip):
    Path("=1+1.csv").write_text("x0;y0;x1;y1\r\n-1;7;-1;14\r\n")
    lines = "--line -1,7,-1,14 --line doors.csv --line =1+1.csv"
    assert "doors 2" in clip(f"measure out/clip {lines} --area square.csv --area -2,11,3,8").succeeded()
    lines, areas = (pd.read_csv(f"out/clip/measures/{kind}_totals.csv", index_col=0) for kind in ("line", "area"))
    assert lines.index.tolist() == ["line 1", "doors 1", "doors 2", "'=1+1"]
    assert len(lines.drop_duplicates()) == 2 and len(areas.drop_duplicates()) == 1
    assert areas.size_m2.to_dict() == {"square": 15, "area 2": 15}


def test_the_heat_map_is_hottest_where_someone_stands(tmp_path):
    write_measures(measure(along([at_x(*np.linspace(-20, 20, 200), y=30), at_x(*[10] * 200, y=30)])), tmp_path)
    assert sorted(files_under(tmp_path)) == [".crowdmesh-measures", "heatmap.csv", "heatmap.png"]
    drawing = np.array(Image.open(tmp_path / "heatmap.png"), int)[56:716, 64:944]
    hottest = np.argwhere(np.abs(drawing - (97, 38, 118)).max(axis=-1) < 12)[:, 1].mean()
    left, right = np.flatnonzero((drawing[..., 0] - drawing[..., 2] > 100).any(axis=0))[[0, -1]]
    assert (hottest - left) / (right - left) == pytest.approx(0.75, abs=0.015)


def test_a_run_replaces_only_what_the_last_one_wrote(clip):
    clip("measure out/clip --line doors.csv --area square.csv -o counts").succeeded()
    Path("counts/dwell.csv").write_text("my notes")
    before = files_under("counts")
    clip("measure out/clip --area 0,8,1,9 -o counts").refused("dwell.csv", "edited")
    assert files_under("counts") == before
    clip("measure out/clip -o counts").succeeded()
    assert sorted(files_under("counts")) == [".crowdmesh-measures", "dwell.csv", "heatmap.csv", "heatmap.png"]
    Path("heatmap.png").write_text("mine")
    clip("measure out/clip -o .").refused("heatmap.png", "not made by this command")
    assert Path("heatmap.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("out/clip --line 100,200,500,200", ["line 1", "not pixels", "x -2.9 to 2.1"]),
        ("out/clip --area 100,200,500,300", ["area 1", "not pixels"]),
        ("out/clip --line 1,2,3", ["line 1", "X0,Y0,X1,Y1"]),
        ("out/clip --line 1,2,1,2", ["one point"]),
        ("out/clip --line 1,2,nan,4", ["not a usable number"]),
        ("out/clip --line square.csv", ["square.csv", "x0,y0,x1,y1"]),
        ("out/clip --area 1,8,1,9", ["no area"]),
        ("out/clip --area bow.csv", ["bow.csv", "edges cross"]),
        ("out/clip --area missing.csv", ["missing.csv", "No such file"]),
        ("out/clip --shot 1", ["shot", "0 to 0"]),
        ("out/clip --margin -1", ["margin"]),
        ("out", ["out/clip"]),
        ("doors.csv", ["not a crowdmesh video"]),
    ],
)
def test_bad_input_is_named(clip, arguments, words):
    Path("bow.csv").write_text("x,y\n0,8\n2,8\n0,9\n3,9\n")
    clip(f"measure {arguments}").refused(*words)
    assert not Path("out/clip/measures").exists()


def test_an_area_in_pixels_that_covers_the_paths_gets_a_warning(caplog):
    measure(three(), areas=[0, 0, 640, 360])
    assert "640 m across" in caplog.text


def test_the_manual_runs(clip):
    manual, names = (ROOT / "docs/measures.md").read_text("utf-8"), {}
    for line in re.findall("^crowdmesh (.*)", manual, re.MULTILINE):
        assert "3 people from 0.0 to 4.0 s" in clip(line).succeeded()
    for example in re.findall("```python\n(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert names["first_crossings"].frame.tolist() == names["found"].crossings["frame"].tolist() != []
