"""Rotations in space."""

from dataclasses import dataclass

import numpy as np
import scipy

from llpnn.geometry.group import Group, Pose, Vector, namespace
from llpnn.geometry.rotations import nearest_rotation, rotation_series


@dataclass(frozen=True, eq=False)
class SO3(Group, kind="SO3"):
    """Rotations, as 3×3 matrices from body to world. The velocity is ω, in the body frame."""

    basis = np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2)
    names = ("ω₁", "ω₂", "ω₃")
    kinds = ("rotation",) * 3

    def exp(self, velocity: Vector) -> Pose:
        return rotation_series(self.hat(velocity), 0)

    def log(self, pose: Pose) -> Vector:
        """Through the quaternion, which keeps full precision at tiny angles and at half turns."""
        xp = namespace(pose)
        pose = xp.asarray(pose, dtype=float)
        trace = xp.trace(pose, axis1=-2, axis2=-1)[..., None, None]
        skew = 2 * self.vee(pose)[..., None, :]
        eye = xp.broadcast_to(xp.eye(3), pose.shape)
        symmetric = pose + pose.swapaxes(-1, -2) + (1 - trace) * eye
        # This is 4qqᵀ. Every row is a multiple of q, and the largest is the most accurate.
        outer = xp.block([[1 + trace, skew], [skew.swapaxes(-1, -2), symmetric]])
        largest = xp.argmax(xp.diagonal(outer, axis1=-2, axis2=-1), axis=-1)
        wxyz = xp.take_along_axis(outer, largest[..., None, None], axis=-2)[..., 0, :]
        wxyz = xp.where(wxyz[..., :1] < 0, -wxyz, wxyz)
        w, xyz = wxyz[..., :1], wxyz[..., 1:]
        square = xp.sum(xyz**2, axis=-1, keepdims=True)
        small = square < 1e-8
        norm, safe_w = xp.sqrt(xp.where(small, 1.0, square)), xp.where(small, w, 1.0)
        series = (1 - square / (3 * safe_w**2)) / safe_w
        return 2 * xyz * xp.where(small, series, xp.arctan2(norm, w) / norm)

    def inverse(self, pose: Pose) -> Pose:
        return namespace(pose).swapaxes(pose, -1, -2)

    def project(self, pose: Pose) -> tuple[Pose, np.ndarray]:
        return nearest_rotation(pose)

    def random(self, rng: np.random.Generator, count: int) -> Pose:
        """Uniformly distributed rotations."""
        return scipy.spatial.transform.Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
