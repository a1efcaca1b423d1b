"""Add to a COCO keypoint file what BlazePose sees of each person, wherever it agrees with their true keypoints.

    python scripts/teach_people.py keypoints.json images/ pose_landmark_heavy.tflite -o taught.json

It adds heels and toes, a silhouette, the depth of each keypoint, and a face where the set has none. It needs
`ai-edge-litert`; the model is in Google's npm package `@mediapipe/pose`.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from crowdmesh.arrays import sigmoid
from crowdmesh.body.skeleton import KEYPOINT_SIGMAS, keypoint_pair

LANDMARKS = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, *range(23, 33)]
"""BlazePose's number for each of our keypoints."""
SIDE = 256
SHOULDERS, HIPS, KNEES, ANKLES = (keypoint_pair(part) for part in ("shoulder", "hip", "knee", "ankle"))
AGREES = 0.8
"""In keypoint similarity."""


@cache
def interpreter(model):
    loaded = Interpreter(str(model), num_threads=1)
    loaded.allocate_tensors()
    return loaded


def crop_transform(points, labelled):
    """From the crop to the photo. BlazePose wants the hips in the middle and the trunk upright."""
    shoulders = points[SHOULDERS][labelled[SHOULDERS]].mean(axis=0)
    width = np.linalg.norm(np.subtract(*points[SHOULDERS])) * labelled[SHOULDERS].all()
    hips = points[HIPS][labelled[HIPS]].mean(axis=0) if labelled[HIPS].any() else shoulders + np.array([0, 1.4 * width])
    trunk = np.linalg.norm(shoulders - hips) + 1e-3
    reach = max(1.7 * trunk, 1.1 * np.linalg.norm(points[labelled] - hips, axis=1).max(), 4)
    x, y = (hips - shoulders) / trunk if trunk > 1 else (0, 1)
    axes = np.array([[y, x], [-x, y]]) * 2.5 * reach / SIDE
    return np.c_[axes, hips - axes @ (SIDE / 2, SIDE / 2)]


def run(model, photo, transform):
    if (step := np.hypot(*transform[0, :2])) > 1.3:
        photo = cv2.GaussianBlur(photo, (0, 0), 0.4 * step)
    crop = cv2.warpAffine(photo, transform, (SIDE, SIDE), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC)
    network = interpreter(model)
    network.set_tensor(network.get_input_details()[0]["index"], crop[None].astype(np.float32) / 255)
    network.invoke()
    outputs = {tuple(out["shape"][1:]): network.get_tensor(out["index"])[0] for out in network.get_output_details()}
    landmarks, world = outputs[195,].reshape(-1, 5)[LANDMARKS], outputs[117,].reshape(-1, 3)[LANDMARKS]
    points = landmarks[:, :2] @ transform[:, :2].T + transform[:, 2]
    mask = cv2.warpAffine(sigmoid(outputs[SIDE, SIDE, 1]), transform, photo.shape[1::-1]) > 0.5
    return points, sigmoid(landmarks[:, 3]), world, mask


def teach(person, photo, model, has_faces):
    truth = np.reshape(person["keypoints"], (-1, 3))
    labelled = truth[:, 2] > 0
    if labelled.sum() < 6 or not labelled[SHOULDERS].any():
        return person
    points, visibility, world, mask = run(model, photo, crop_transform(truth[:, :2], labelled))
    area = 0.53 * person["bbox"][2] * person["bbox"][3]
    squared = ((points[:17] - truth[:, :2]) ** 2).sum(axis=1)
    similarity = np.exp(-squared / (8 * area * KEYPOINT_SIGMAS[:17] ** 2)) * labelled
    body = similarity[5:][labelled[5:]]
    inside = ((points >= 0) & (points < photo.shape[1::-1])).all(axis=1) & (visibility > 0.6)
    taught = {}

    feet = np.zeros((2, 3, 3))  # COCO-WholeBody's big toe, small toe and heel.
    for side, (knee, ankle) in enumerate(zip(KNEES, ANKLES, strict=True)):
        if similarity[ankle] > AGREES and similarity[knee] > AGREES / 2 and truth[ankle, 2] == 2:
            for slot, own in ((0, ankle + 4), (2, ankle + 2)):
                feet[side, slot] = inside[own] * np.r_[points[own] + (truth[ankle, :2] - points[ankle]) / 2, 2]
    if feet.any():
        taught["foot_kpts"] = feet.round(1).ravel().tolist()
    if body.mean() < AGREES - 0.05:
        return person | taught

    x, y, width, height = np.array(person["bbox"]) + np.array([-1, -1, 2, 2]) * 0.06 * max(person["bbox"][2:])
    within = cv2.rectangle(np.zeros(mask.shape, np.uint8), (int(x), int(y)), (int(x + width), int(y + height)), 1, -1)
    contours, _ = cv2.findContours(within * mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    polygons = [cv2.approxPolyDP(contour, area**0.5 / 120, True) + 0.5 for contour in contours]
    columns, rows = truth[truth[:, 2] == 2, :2].astype(int).clip(0, np.subtract(mask.shape[::-1], 1)).T
    if len(rows) and mask[rows, columns].mean() > 0.8:
        taught["segmentation"] = [
            part.ravel().tolist() for part in polygons if cv2.contourArea(np.float32(part)) > area / 50
        ]

    agreed = np.r_[np.full(5, similarity[SHOULDERS].max()), similarity[5:], similarity[ANKLES * 2]] > AGREES - 0.2
    # In lengths of the picture, by the ratio of the two skeletons' sizes.
    pixels_per_metre = np.sqrt(points[agreed].var(axis=0).sum() / world[agreed, :2].var(axis=0).sum())
    depths = (world[:, 2] * pixels_per_metre).tolist()
    taught["depths"] = [round(depth, 1) if known else None for depth, known in zip(depths, agreed, strict=True)]

    if not has_faces and "head_top" in person and min(person["head_top"][2], person["neck"][2]) > 0:
        top, neck = np.array(person["head_top"][:2]), np.array(person["neck"][:2])
        if np.linalg.norm(points[3:5].mean(axis=0) - (top + neck) / 2) < 0.3 * np.linalg.norm(top - neck):
            points[3:5] += 0.3 * (points[3:5] - points[3:5].mean(axis=0))  # It marks where an ear joins the cheek.
            taught["rough_face"] = points[:5].round(1).ravel().tolist()
    return person | taught


def teach_photo(folder, model, image, people):
    photo = cv2.imread(str(folder / image["file_name"]), cv2.IMREAD_COLOR_RGB)
    return [teach(person, photo, model, has_faces="neck" not in person) for person in people]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("keypoints", "images", "model"):
        parser.add_argument(name, type=Path)
    parser.add_argument("-o", "--out", type=Path, required=True)
    arguments = parser.parse_args()
    document = json.loads(arguments.keypoints.read_text())
    people = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        people[annotation["image_id"]].append(annotation)
    with ProcessPoolExecutor(initializer=cv2.setNumThreads, initargs=(1,)) as pool:
        work = partial(teach_photo, arguments.images, arguments.model)
        photos = pool.map(work, document["images"], people.values(), chunksize=64)
        document["annotations"] = [person for photo in photos for person in photo]
    arguments.out.write_text(json.dumps(document))
