from dataclasses import replace

import numpy as np
import pandas as pd
import pedpy
import pytest
from paths import along, cut_together, held
from PIL import Image
from scipy.spatial.transform import RigidTransform, Rotation
from walking import circling, straight, three, walking

from crowdmesh.export import tracks
from crowdmesh.export.paths_plan import write_plan
from crowdmesh.render.canvas import INK
from crowdmesh.render.palette import person_colours

pytestmark = pytest.mark.filterwarnings("error")

SURVEY = RigidTransform.from_components([512345.678, 5412345.789, 312.5], Rotation.from_rotvec([0, 0, 0.6]))
Y_UP = RigidTransform.from_components([10, 2, 30], Rotation.from_euler("x", -90, degrees=True))
FRAMES = pytest.mark.parametrize("frame", [None, SURVEY, Y_UP], ids=["own", "survey", "y up"])
WRITERS = tracks.write_tracks, tracks.write_people, tracks.write_trajectories, tracks.write_mot, write_plan


def pixels(path):
    return np.array(Image.open(path), int)


@pytest.fixture
def written(tmp_path):
    def write(writer, video):
        writer(video, path := tmp_path / writer.__name__)
        return path

    return write


@FRAMES
def test_tracks_give_the_truth_in_any_frame(written, frame):
    video = held(three(camera_motion="carried", world_from_ground=frame))
    table, frame = (
        pd.read_csv(written(tracks.write_tracks, video)),
        RigidTransform.identity() if frame is None else frame,
    )
    pd.testing.assert_frame_equal(table, pd.DataFrame(tracks.tracks_table(video)), rtol=1e-15)
    assert table.groupby("id").size().tolist() == [100, 75, 50]
    first, times = table[table.id == 0], np.arange(100) / 25
    assert first.time_s.to_numpy() == pytest.approx(times)
    true = frame.apply(np.c_[-3 + 1.2 * times, 9 + 0 * times, 0 * times])
    assert np.abs(first[["x_m", "y_m", "z_m"]].to_numpy() - true).max() < 6e-4
    assert np.abs(first[["vx_m_s", "vy_m_s", "vz_m_s"]].to_numpy() - frame.rotation.apply([1.2, 0, 0])).max() < 6e-4
    assert table.groupby("id").speed_m_s.unique().map(list).tolist() == [[1.2], [1.0], [0.0]]
    assert table[table.inferred == 1][["id", "frame"]].to_numpy().tolist() == [[1, n] for n in range(50, 62)]


@FRAMES
def test_people_give_the_truth_in_any_frame(written, frame):
    video = held(three(world_from_ground=frame))
    table = pd.read_csv(written(tracks.write_people, video))
    pd.testing.assert_frame_equal(table, pd.DataFrame(tracks.tracked_people_table(video)))
    assert table.in_view_s.tolist() == [4, 3, 2] and table.inferred_s.tolist() == [0, 0.48, 0]
    assert table.path_m.tolist() == [4.752, 2.96, 0]
    assert table.mean_speed_m_s.tolist() == table.top_speed_m_s.tolist() == [1.2, 1, 0]
    assert table.height_m.tolist() == [1.6, 1.785, 1.671]


STEADY = np.arange(150) / 29.97
UNEVEN = 7 + np.r_[0, np.random.default_rng(0).choice([1 / 60, 1 / 30, 0.2], 149, p=[0.5, 0.45, 0.05]).cumsum()]


@FRAMES
@pytest.mark.parametrize("times", [STEADY, STEADY.round(3), UNEVEN], ids=["steady", "in milliseconds", "uneven"])
def test_pedpy_finds_the_true_speeds_at_any_rate(written, times, frame):
    paths = [straight((-3, 9), (0.6, 0.8)), straight((2, 8), (0, 1.5))]
    video = walking(paths, times, {1: range(31, 140)}, world_from_ground=frame, name="in cm framerate 9.mp4")
    loaded = pedpy.load_trajectory(trajectory_file=written(tracks.write_trajectories, video))
    speeds = pedpy.compute_individual_speed(traj_data=loaded, frame_step=1)
    assert speeds.speed.to_numpy() == pytest.approx(np.take([1, 1.5], speeds.id), rel=0.01)
    frames = loaded.data.groupby("id").frame.agg(list)
    assert frames[0] == list(range(150)) and set(np.diff(frames[1])) == {1}
    assert times is UNEVEN or frames[1] == list(range(31, 140))


def test_mot_counts_from_one_and_from_the_start_of_the_file(written):
    video = replace(three(1), first_frame=10)
    rows, (motion,) = np.loadtxt(written(tracks.write_mot, video), delimiter=","), video.chunks
    assert rows[:, :2].tolist() == np.c_[motion.frames + 11, motion.ids + 1].tolist()
    assert rows[:, 2:4] - 1 == pytest.approx(motion.boxes[:, :2], abs=0.051)
    assert rows[:, 2:4] + rows[:, 4:6] - 1 == pytest.approx(motion.boxes[:, 2:], abs=0.11)
    assert (rows[:, 7:] == -1).all() and rows.shape[1] == 10


def test_shots_are_kept_apart(written, caplog):
    video = cut_together(held(three(1)), held(three(2, world_from_ground=SURVEY)))
    table, people = pd.DataFrame(tracks.tracks_table(video)), tracks.tracked_people_table(video)
    assert (table.shot == (table.x_m > 5e5)).all() and people["shot"].tolist() == [0, 0, 0, 1, 1, 1]
    assert people["path_m"][[0, 3]].tolist() == [1.152, 2.352]
    rows = np.loadtxt(written(tracks.write_trajectories, video))
    assert (rows[:, 5] == (rows[:, 2] > 5e5)).all() and "2 shots" in caplog.text
    assert len(pixels(written(write_plan, video))) == 2 * len(pixels(written(write_plan, three(1))))


@pytest.mark.parametrize("frames", [1, 70])
def test_a_video_of_nobody_has_headings_and_no_rows(written, frames):
    video = walking([], np.arange(frames) / 25)
    blank = replace(video.shots[0].calibration, ground=None, world_from_camera=None)
    video = replace(video, shots=[replace(video.shots[0], calibration=blank)])
    rows, people, trajectories, mot, plan = (written(writer, video) for writer in WRITERS)
    assert pd.read_csv(rows).empty and list(pd.read_csv(rows)) == list(tracks.tracks_table(three(1)))
    assert pd.read_csv(people).empty and list(pd.read_csv(people)) == list(tracks.tracked_people_table(three(1)))
    assert all(line.startswith("#") for line in trajectories.read_text().splitlines()) and not mot.read_bytes()
    assert not len(drawn_in(person_colours(1)[0], plan))


def test_one_frame_is_a_video(written):
    video = walking([straight((0, 9), (1, 0))], [3.0])
    _, people, trajectories, _, _ = (written(writer, video) for writer in WRITERS)
    assert pd.read_csv(people).mean_speed_m_s.tolist() == [1]
    assert np.loadtxt(trajectories).tolist() == [0, 0, 3, 9, 0, 0]


def drawn_in(colour, plan):
    """The pixels (N, 2) of a colour, in the drawing from above."""
    return np.argwhere(np.abs(pixels(plan)[58:714, 66:942] - colour).max(axis=-1) < 12)[:, ::-1]


@FRAMES
def test_the_plan_is_to_scale(written, frame):
    paths = [circling((0, 12), 4, 4.5), circling((0, 12), 2, 2.25)]
    plan = written(write_plan, held(walking(paths, np.arange(70) / 10, world_from_ground=frame)))
    large, small = (drawn_in(colour, plan) for colour in person_colours(2))
    centre = np.linalg.lstsq(np.c_[2 * large, np.ones(len(large))], (large**2).sum(axis=1))[0][:2]
    radii = [np.quantile(np.linalg.norm(ring - centre, axis=1), [0.3, 0.7]) for ring in (large, small)]
    assert np.r_[radii[0], 2 * radii[1]] == pytest.approx(radii[0].mean(), rel=0.03)


def test_a_carried_camera_has_its_path_drawn(written):
    videos = (walking([straight((2, 9), (0, 0))], np.arange(20), camera_motion=how) for how in ("turning", "carried"))
    turning, carried = (
        np.ptp([y for _, y in drawn_in(INK, written(write_plan, video)) if y > 150]) for video in videos
    )
    assert carried > 300 and turning < 40


def test_a_crowds_paths_are_pale_enough_to_show_where_most_go(written):
    starts = np.r_[np.random.default_rng(0).uniform(0, 20, 300), np.random.default_rng(1).uniform(20, 40, 900)]
    plan = written(write_plan, along([np.linspace((x, 5), (x, 35), 3) for x in starts]))
    ink = 255 - pixels(plan).mean(axis=-1)[200:500]
    assert 1.5 * ink[:, 200:450].mean() < ink[:, 560:810].mean()
