"""Bake the shipped mannequin from Anny (NAVER, Apache-2.0; its MakeHuman assets are CC0).

    python scripts/bake_body.py

Stored scenes name their bodies by this file's shape space, so a new bake needs a new scene format.
"""

import anny
import fast_simplification
import numpy as np
import torch
from anny.shape_distribution import SimpleShapeDistribution
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from crowdmesh.body.model import MANNEQUIN_FILE
from crowdmesh.body.outline import outline_vertices
from crowdmesh.body.skeleton import JOINTS, KEYPOINTS, MIRRORED_KEYPOINTS, keypoint_pair

PEOPLE = 1500
SHAPE_SIZE = 8
FINGER_CURL = 0.35
FACES = {"fine": 6000, "coarse": 900}
CENTRAL_BONES = {
    "pelvis": "root",
    "spine1": "spine04",
    "spine2": "spine03",
    "spine3": "spine01",
    "neck": "neck01",
    "head": "head",
}
SIDED_BONES = {
    "hip": "upperleg01", "knee": "lowerleg01", "ankle": "foot", "foot": "toe3-1", "collar": "clavicle",
    "shoulder": "upperarm01", "elbow": "lowerarm01", "wrist": "wrist", "hand": "finger3-1",
}  # fmt: skip
KEYPOINT_BONES = {
    "shoulder": "collar",
    "elbow": "shoulder",
    "wrist": "elbow",
    "knee": "hip",
    "ankle": "knee",
    "heel": "ankle",
    "toe": "ankle",
}
Y_UP_FROM_ANNY = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


def anny_bone(joint):
    side, _, part = joint.partition("_")
    return f"{SIDED_BONES[part]}.{side[0].upper()}" if part else CENTRAL_BONES[joint]


def keypoint_bone(keypoint):
    side, _, part = keypoint.partition("_")
    if part in KEYPOINT_BONES:
        return JOINTS.index(f"{side}_{KEYPOINT_BONES[part]}")
    return JOINTS.index("pelvis" if part == "hip" else "head")


def sample_phenotypes(model, count, seed):
    """Anny's calibrated population, with half of it under 18 so that the shape space serves children."""
    torch.manual_seed(seed)
    spans = torch.tensor([[0.7, 18.0], [18.0, 85.0]], dtype=model.dtype)
    halves = [
        SimpleShapeDistribution(model, torch.distributions.Uniform(*span)).sample(count // 2)[1] for span in spans
    ]
    return {key: torch.cat([half[key] for half in halves]) for key in halves[0]}


def rest_state(model, phenotypes):
    """Vertices and our joints at rest, with y up and the fingers loosely curled."""
    pose = torch.eye(4, dtype=model.dtype).repeat(1, model.bone_count, 1, 1)
    fingers = [label.startswith("finger") and not label.startswith("finger1") for label in model.bone_labels]
    pose[0, fingers, :3, :3] = torch.from_numpy(Rotation.from_rotvec([FINGER_CURL, 0, 0]).as_matrix())
    bones = [model.bone_labels.index(anny_bone(joint)) for joint in JOINTS]
    vertices, joints = [], []
    for rows in torch.arange(len(phenotypes["age"])).split(100):
        batch = {key: values[rows] for key, values in phenotypes.items()}
        output, curled = (model(each, batch, pose_parameterization="local-bone") for each in (None, pose))
        to_rest = (output["rest_bone_poses"][:, 0] @ output["bone_poses"][:, 0].inverse())[:, :3, :3]
        at_rest = output["rest_vertices"] + (curled["vertices"] - output["vertices"]) @ to_rest.mT
        vertices.append(at_rest.numpy() @ Y_UP_FROM_ANNY.T)
        joints.append(output["rest_bone_heads"][:, bones].numpy() @ Y_UP_FROM_ANNY.T)
    return np.concatenate(vertices), np.concatenate(joints)


def regress_keypoints(model, vertices):
    labels = [name.replace("_toe", "_big_toe") for name in KEYPOINTS]
    keypoints = anny.KeypointsRegressor.coco(model, labels).regression_weights.numpy() @ vertices
    return (keypoints + keypoints[:, MIRRORED_KEYPOINTS] * (-1, 1, 1)) / 2


def standing_height(vertices, joints):
    """Anny rests with its feet apart, which costs a little height."""
    leg = joints[:, JOINTS.index("left_hip")] - joints[:, JOINTS.index("left_ankle")]
    return np.ptp(vertices[..., 1], axis=1) + np.hypot(leg[:, 0], leg[:, 1]) - leg[:, 1]


def joint_of_each_bone(model):
    """Each of Anny's bones hands its skin to the nearest of our joints above it."""
    owners = {model.bone_labels.index(anny_bone(joint)): index for index, joint in enumerate(JOINTS)}
    for bone, parent in enumerate(model.bone_parents):
        owners.setdefault(bone, owners.get(int(parent)))
    for bone, label in enumerate(model.bone_labels):
        if label.startswith(("toe", "finger")):
            side = "left" if label.endswith("L") else "right"
            owners[bone] = JOINTS.index(f"{side}_{'ankle' if label.startswith('toe') else 'wrist'}")
    return np.array([owners[bone] for bone in range(model.bone_count)])


def skin_weights(model):
    weights = np.zeros((len(model.template_vertices), len(JOINTS)))
    owners = joint_of_each_bone(model)[model.vertex_bone_indices.numpy()]
    np.add.at(weights, (np.arange(len(weights))[:, None], owners), model.vertex_bone_weights.numpy())
    return weights


def smoothed(fields, faces, template, keypoints):
    """Relax the eyes, mouth, ears and chest of per-vertex fields (V, C), so that the body has no features."""
    edges = np.concatenate([faces[:, [0, 1]], faces[:, [1, 2]], faces[:, [2, 0]]])
    adjacency = sparse.csr_array((np.ones(len(edges)), edges.T), shape=(len(template),) * 2)
    averaging = sparse.diags_array(1 / adjacency.sum(axis=1)) @ adjacency
    point = dict(zip(KEYPOINTS, keypoints, strict=True))

    def near(centre, radius):
        return np.linalg.norm(np.c_[abs(template[:, 0]), template[:, 1:]] - centre, axis=1) < radius

    openings = near(point["nose"] + (0.004, -0.021, -0.008), 0.0165) | near(point["left_eye"], 0.0135)
    openings |= near(point["left_ear"], 0.02)
    # On the front of the trunk, the mesh is densest at the nipples and the navel.
    density = KDTree(template).query_ball_point(template, 0.008, return_length=True) * (abs(template[:, 0]) < 0.09)
    chest, navel = (template[np.argmax(density * (abs(template[:, 1] - y) < 0.05))] for y in (0.21, 0.08))
    chest = chest * (np.sign(chest[0]), 1, 1)
    openings |= near(chest, 0.022) | near(navel, 0.014)
    # What these patches cut off from the skin lies inside the head, and goes with them.
    pieces = connected_components(adjacency[~openings][:, ~openings])[1]
    openings[~openings] = pieces != np.bincount(pieces).argmax()
    membrane = (sparse.eye_array(len(template)) - averaging).tocsr()[openings]
    fields[openings] = spsolve(membrane[:, openings].tocsc(), -membrane[:, ~openings] @ fields[~openings])
    for rows, steps in [(near(point["nose"], 0.045), 30), (near(chest, 0.05), 6)]:
        for _ in range(steps):
            fields[rows] = (fields[rows] + averaging[rows] @ fields) / 2
    for gain in (0.5, -0.52) * 6:
        fields += gain * (averaging @ fields - fields)
    return fields


def decimated(template, shapedirs, weights, faces, face_count):
    points, new_faces = fast_simplification.simplify(template, faces, target_count=face_count, agg=4)
    nearest = KDTree(template).query(points)[1]
    # glTF gives a vertex four joints.
    kept = weights[nearest] * (weights[nearest] >= np.sort(weights[nearest], axis=1)[:, -4:-3])
    return {
        "template": points,
        "shapedirs": shapedirs[nearest],
        "weights": kept / kept.sum(axis=1, keepdims=True),
        "faces": new_faces,
    }


def bake():
    detailed, plain = anny.Anny(), anny.Anny(topology="notoes")
    phenotypes = sample_phenotypes(detailed, PEOPLE, seed=0)
    keypoints = regress_keypoints(detailed, rest_state(detailed, phenotypes)[0])
    vertices, joints = rest_state(plain, phenotypes)
    heights = standing_height(vertices, joints)
    hips = keypoints[:, keypoint_pair("hip")].mean(axis=1, keepdims=True)
    points = (np.concatenate([joints, keypoints, vertices], axis=1) - hips) / heights[:, None, None]

    mean = points.mean(axis=0)
    # The mesh is dense in the face and hands, so the skeleton and an even spread of the skin set the components.
    even = np.union1d(
        np.arange(len(JOINTS) + len(KEYPOINTS)), np.unique(np.round(mean / 0.03), axis=0, return_index=True)[1]
    )
    shapes = (
        np.linalg.svd((points - mean)[:, even].reshape(PEOPLE, -1), full_matrices=False)[0][:, :SHAPE_SIZE]
        * PEOPLE**0.5
    )
    directions = np.tensordot(points - mean, shapes, axes=(0, 0)) / PEOPLE
    fields = np.concatenate([mean[..., None], directions], axis=-1)
    joint_fields, keypoint_fields, skin = np.split(fields, np.cumsum([len(JOINTS), len(KEYPOINTS)]))
    faces, weights = plain.faces.numpy(), skin_weights(plain)
    skin = smoothed(skin.reshape(len(skin), -1).copy(), faces, skin[..., 0], keypoint_fields[..., 0]).reshape(
        skin.shape
    )
    outline = outline_vertices(skin[..., 0], weights)

    def linear(fields):
        return {"template": fields[..., 0], "shapedirs": fields[..., 1:]}

    parts = {
        "joints": linear(joint_fields),
        "keypoints": linear(keypoint_fields) | {"bones": np.array([keypoint_bone(name) for name in KEYPOINTS])},
        "outline": linear(skin[outline]) | {"bones": weights[outline].argmax(axis=1)},
        "people": {"stature": np.eye(1 + SHAPE_SIZE)[0], "sample_heights": heights, "sample_shapes": shapes},
    } | {name: decimated(skin[..., 0], skin[..., 1:], weights, faces, count) for name, count in FACES.items()}
    return {
        f"{name}.{key}": array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
        for name, part in parts.items()
        for key, array in part.items()
    }


if __name__ == "__main__":
    with torch.no_grad():
        np.savez_compressed(MANNEQUIN_FILE, **bake())
