"""Video results made from positions alone, which is quick for long videos and large crowds."""

from dataclasses import replace

import numpy as np
from walking import straight, walking

from crowdmesh.scene.video import Lazy, Track


def at_positions(frames, ids, points, times, boxes=None, chunk=64):
    """One fixed shot, from rows of frame, id and place on the ground. Everyone has the same pose."""
    base = walking([straight((0, 9), (0, 0))], times)
    order = np.lexsort((ids, frames))
    frames, ids, points = np.asarray(frames)[order], np.asarray(ids)[order], np.asarray(points)[order]
    world, velocity, tracks = np.c_[points, np.zeros(len(ids))], np.zeros((len(ids), 3)), {}
    for own in np.split(by_id := np.argsort(ids, kind="stable"), np.flatnonzero(np.diff(ids[by_id])) + 1):
        if len(own) > 1:
            velocity[own] = np.gradient(world[own], base.times[frames[own]], axis=0)
        person = int(ids[own[0]])
        tracks[person] = Track(person, 0, int(frames[own[0]]), int(frames[own[-1]]), 1.6, 0.04, (0.0,) * 8, person)
    position, one = base.shots[0].view.to_world.inv().apply(world), base.chunks[0][:1]
    starts = np.arange(0, len(times), chunk)

    def rows_of(index):
        rows = np.arange(*np.searchsorted(frames, [starts[index], starts[index] + chunk]))
        copies = one[0 * rows]
        places = replace(copies.places, position=position[rows])
        seen = copies.boxes if boxes is None else np.asarray(boxes)[order[rows]]
        return replace(copies, frames=frames[rows], ids=ids[rows], places=places, velocity=velocity[rows], boxes=seen)

    return replace(base, tracks=tracks, chunk_starts=starts, chunks=Lazy(len(starts), rows_of))


def along(paths, fps=10, **options):
    """From each person's places (T, 2), all from the first frame on."""
    frames = np.concatenate([np.arange(len(path)) for path in paths])
    ids = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
    return at_positions(frames, ids, np.vstack(paths), np.arange(frames.max() + 1) / fps, **options)


def cut_together(first, second):
    """Two videos of one shot each, one after the other."""
    frames, people = len(first.times), len(first.tracks)
    later = [replace(rows, frames=rows.frames + frames, ids=rows.ids + people) for rows in second.chunks]
    tracks = {
        i + people: replace(
            t, id=i + people, shot=1, first_frame=t.first_frame + frames, last_frame=t.last_frame + frames
        )
        for i, t in second.tracks.items()
    }
    return replace(
        first,
        times=np.r_[first.times, second.times + first.times[-1] + 1 / first.fps],
        world_from_camera=np.r_[first.world_from_camera, second.world_from_camera],
        shots=[*first.shots, replace(second.shots[0], start=frames, stop=frames + len(second.times))],
        tracks={**first.tracks, **tracks},
        chunk_starts=np.r_[first.chunk_starts, second.chunk_starts + frames],
        chunks=[*first.chunks, *later],
    )


def held(video):
    """With its chunks made once."""
    return replace(video, chunks=list(video.chunks))
