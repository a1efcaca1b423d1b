"""Arrays in SMPL's layout, made from the mannequin in a T-pose."""

import numpy as np

from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS, KEYPOINTS, PARENTS
from crowdmesh.geometry.rotations import rotation_between
from crowdmesh.readers.smpl import SMPL_KEYPOINT_VERTICES, SMPL_VERTICES


def stand_in_arrays():
    model, rotations = mannequin(), np.tile(np.eye(3), (9, 24, 1, 1))
    for side, outwards in (("left", np.array([1.0, 0, 0])), ("right", np.array([-1.0, 0, 0]))):
        chain = [JOINTS.index(f"{side}_{name}") for name in ("shoulder", "elbow", "wrist")]
        upper, lower = np.diff(model.joints.template[chain], axis=0)
        rotations[:, chain[0]], rotations[:, chain[1]] = (
            rotation_between(upper, outwards),
            rotation_between(lower, upper),
        )
    posed = model.posed(rotations, np.eye(9, 8, -1) + model.typical_shape(np.array([1.72])))

    # The skin, then the joints, fill the vertices that SMPL does not keep for keypoints.
    named = [KEYPOINTS.index(name) for name in SMPL_KEYPOINT_VERTICES]
    points = np.concatenate([posed.vertices(), posed.joints, posed.keypoints()[:, named]], axis=1) * 1.72
    weights = np.r_[model.fine.weights, np.eye(24), np.eye(24)[model.keypoints.bones[named]]]
    reserved = list(SMPL_KEYPOINT_VERTICES.values())
    free, skin = np.setdiff1d(np.arange(SMPL_VERTICES), reserved), len(model.fine.template)
    source = np.zeros(SMPL_VERTICES, int)
    source[np.r_[free[: skin + 24], reserved]] = np.arange(len(weights))
    template, rng = points[0, source], np.random.default_rng(0)
    shapedirs = [0.05 * template, *(points[1:, source] - template), rng.normal(0, 1e-3, template.shape)]
    return {
        "v_template": template,
        "shapedirs": np.stack(shapedirs, axis=-1),
        "posedirs": rng.normal(0, 3e-4, (SMPL_VERTICES, 3, 207)),
        "J_regressor": (np.arange(SMPL_VERTICES) == free[skin : skin + 24, None]).astype(float),
        "weights": weights[source],
        "f": free[model.fine.faces].astype(np.uint32),
        "kintree_table": np.array([PARENTS, range(24)]),
    }
