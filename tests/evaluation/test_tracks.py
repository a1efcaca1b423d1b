import json
import runpy
from dataclasses import replace

import numpy as np
import pytest
from paths import at_positions, held
from support import ROOT, SHARED_DATA, needs_data
from walking import circling, straight, three, walking

from crowdmesh.cli.app import run
from crowdmesh.errors import InputError
from crowdmesh.evaluation import evaluate
from crowdmesh.evaluation.true_tracks import read_true_tracks
from crowdmesh.export.tracks import write_mot
from crowdmesh.scene.video_storage import write_video

PERFECT = dict.fromkeys(("hota", "det_a", "ass_a", "idf1", "mota", "recall", "precision"), 100) | {"id_switches": 0}


def truth_of(video, **fields):
    def labels(person):
        joints = {name: point.tolist() for name, point in person.joints.items()}
        places = {"position": person.position.tolist(), "world": person.world_position[:2].tolist()}
        return {"id": f"person {person.id}", "box": person.box.tolist(), "joints": joints, **places}

    return {"frames": [{"people": [*map(labels, video.frame(n).people)]} for n in range(len(video.times))], **fields}


@pytest.fixture
def scored(tmp_path):
    def score(video, truth):
        write_video(video, tmp_path / "video.npz")
        path = tmp_path / ("gt.txt" if isinstance(truth, str) else "truth.json")
        path.write_text(truth if isinstance(truth, str) else json.dumps(truth))
        return evaluate(tmp_path, path)

    return score


@pytest.fixture(scope="module")
def video():
    return held(three(4, fps=5, camera_motion="carried"))


def test_the_truth_scores_full_marks(scored, video, tmp_path, capsys):
    figures = scored(video, truth_of(video))
    errors = dict.fromkeys(("position_median_pct", "speed_mean_m_s", "height_wobble_cm", "mpjpe_mm"), 0)
    counts = {"frames": 20, "frames_missing": 0, "people": 3, "tracks": 3}
    circling_share = 13 / (18 + 13 + 8)
    assert figures == pytest.approx(counts | PERFECT | errors | {"acceleration_mean": 0.5 * circling_share}, abs=1e-3)
    assert run(["evaluate", str(tmp_path), str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == figures


def test_a_wrong_scale_shows_in_position_and_speed(scored):
    video = walking([straight((-2, 9), (1.2, 0))], np.arange(12) / 5)
    truth = truth_of(video, fps=5)
    for (person,) in (frame["people"] for frame in truth["frames"]):
        person.update({name: [1.25 * value for value in person[name]] for name in ("position", "world")})
    figures = scored(video, truth)
    assert (figures["position_median_pct"], figures["speed_mean_m_s"]) == pytest.approx((20, 0.3), abs=1e-4)


def test_people_without_labels_can_be_excused(scored, video):
    truth = truth_of(video)
    removed = [[frame["people"].pop(0)["box"]] for frame in truth["frames"]]
    assert scored(video, truth)["mota"] == pytest.approx(100 * (1 - 20 / 25))
    assert scored(video, truth | {"partial": True})["mota"] == 100
    frames = [frame | {"ignore": boxes} for frame, boxes in zip(truth["frames"], removed, strict=True)]
    assert scored(video, {"frames": frames})["mota"] == 100


def test_frames_that_were_left_out_count_as_missed(scored):
    path, times = [circling((0, 11), 2, 1.0)], np.arange(20) / 5
    figures = scored(replace(walking(path, times[5:15]), first_frame=5), truth_of(walking(path, times)))
    assert (figures["frames_missing"], figures["recall"], figures["precision"]) == (10, 50, 100)
    assert scored(walking([], times), truth_of(walking(path, times)))["hota"] == 0


def test_our_own_mot_text_is_a_perfect_truth(scored, tmp_path):
    video = replace(held(walking([straight((-2, 9), (1, 0))], np.arange(9) / 5)), first_frame=3)
    write_mot(video, tmp_path / "mot.txt")
    figures = scored(video, (tmp_path / "mot.txt").read_text())
    assert {name: figures[name] for name in PERFECT} == PERFECT


def muddled(seed, frames=60):
    """MOT rows of a dense crowd, and a tracker's, who misses, invents, breaks and swaps."""
    rng, true, found = np.random.default_rng(seed), [], []
    corners = rng.uniform(0, 150, (12, 2)) + rng.normal(0, 4, (frames, 12, 2)).cumsum(axis=0)
    for person, kind in enumerate([1] * 7 + [2, 7, 3, 1, 6]):
        for frame in range(rng.integers(10), frames - 3 - rng.integers(10)):
            if frame != 30:
                true.append(
                    [frame + 1, person + 5, *corners[frame, person], 40, 90, person != 10 and kind == 1, kind, 1]
                )
    for track in range(30):
        first, followed = rng.integers(frames - 5), rng.integers(12, size=2)
        for frame in range(first, min(first + rng.integers(3, 40), frames)):
            corner = corners[frame, followed[int(frame > first + 20)]] + rng.normal(0, 5, 2) - 1
            found.append([frame, track, *corner, *(np.add(corner, (40, 90)))])
    found = np.array(found)
    video = at_positions(*found[:, :2].T.astype(int), found[:, 2:4], np.arange(frames) / 10, found[:, 2:].round(1))
    return np.array(true, float), video


@pytest.mark.parametrize(("benchmark", "seed"), [("MOT15", 0), ("MOT17", 1), ("MOT17", 2), ("MOT20", 3)])
def test_our_figures_agree_with_trackevals(tmp_path, benchmark, seed):
    trackeval, sequence = pytest.importorskip("trackeval"), f"{benchmark}-01"
    true, video = muddled(seed)
    (tmp_path / sequence / "gt").mkdir(parents=True)
    true = np.c_[true, -np.ones(len(true))] if benchmark == "MOT15" else true
    np.savetxt(tmp_path / sequence / "gt/gt.txt", true, "%g", ",")
    write_mot(video, tmp_path / f"ours/data/{sequence}.txt")
    write_video(video, tmp_path / "video.npz")

    folders = {"GT_FOLDER": str(tmp_path), "TRACKERS_FOLDER": str(tmp_path), "TRACKERS_TO_EVAL": ["ours"]}
    options = {"BENCHMARK": benchmark, "SEQ_INFO": {sequence: 60}, "SKIP_SPLIT_FOL": True}
    files = trackeval.datasets.MotChallenge2DBox(folders | options)
    data = files.get_preprocessed_seq_data(files.get_raw_seq_data("ours", sequence), "pedestrian")
    theirs = {}
    for metric in (trackeval.metrics.HOTA, trackeval.metrics.CLEAR, trackeval.metrics.Identity):
        theirs |= metric().eval_sequence(data)
    names = "HOTA", "DetA", "AssA", "IDF1", "MOTA", "CLR_Re", "CLR_Pr"
    ours = evaluate(tmp_path, tmp_path / sequence)
    assert theirs["IDSW"] > 5
    assert [ours[name] for name in PERFECT] == pytest.approx(
        [*(100 * np.mean(theirs[n]) for n in names), theirs["IDSW"]]
    )


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        ("0,1,10,10,20,40,1,1,1", "line 1 must be a frame counted from 1"),
        ("1,1,10,10,20,40,1,1,1\n1,1,50,10,20,40,1,1,1", "two people one id in frame 1"),
        ("1,1,10,10,20,40,0,7,1", "no labelled people"),
        ({"frames": [{"people": [{"box": [1, 2, 3, 4]}]}]}, "missing required field `id`"),
    ],
)
def test_bad_truth_is_named(scored, video, truth, cause):
    with pytest.raises(InputError, match=cause):
        scored(video, truth)


@needs_data
def test_counts_from_noisy_paths_are_near_the_true_ones(tmp_path):
    labels = read_true_tracks(SHARED_DATA / "video/pets").labels
    compare = runpy.run_path(ROOT / "benchmarks/counts.py")["compare"]
    for noise, tolerance in [(0, 0), (0.05, 5)]:
        points = labels.world + np.random.default_rng(0).normal(0, noise, labels.world.shape)
        write_video(at_positions(labels.frames, labels.ids, points, np.arange(795) / 7), tmp_path / "video.npz")
        for line in compare(tmp_path, SHARED_DATA / "video/pets"):
            assert sum(line["true"]) > 20 and abs(line["error_pct"]) <= tolerance
            assert noise or line["found"] == line["true"]
