"""From columns of numbers to poses and body velocities on a group."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from llpnn.data.logs.names import CHANNELS
from llpnn.data.validate import POSE_TOLERANCE
from llpnn.geometry import SE2, SE3, SO3, Group
from llpnn.geometry.group import Pose, Vector

Values = dict[str, np.ndarray]  # one column for each role


def motion(values: Values, line: Callable[[int], int]) -> tuple[Group, Pose | None, Vector | None]:
    """The group, and the poses and velocities if they were logged. `line` places a sample."""
    group: Group = SO3()
    if "heading" in values or ("vx" in values and "vz" not in values):
        group, velocities = SE2(), _stack(values, ["vx", "vy", "wz"])
    elif "x" in values or "vx" in values:
        group, velocities = SE3(), _stack(values, CHANNELS["rates"] + CHANNELS["velocity"])
    else:
        velocities = _stack(values, CHANNELS["rates"])
    poses = rotations = _rotations(values, line)
    if rotations is not None and "x" in values:
        n = rotations.shape[-1]
        poses = np.tile(group.identity, (len(rotations), 1, 1))
        poses[:, :n, :n], poses[:, :n, n] = rotations, _stack(values, CHANNELS["position"][:n])
    return group, poses, velocities


def _stack(values: Values, roles: list[str]) -> np.ndarray | None:
    return np.stack([values[role] for role in roles], axis=1) if roles[0] in values else None


def _rotations(values: Values, line: Callable[[int], int]) -> Pose | None:
    if (xyzw := _stack(values, CHANNELS["quaternion"])) is not None:
        norms = np.linalg.norm(xyzw, axis=1)
        if len(wrong := np.flatnonzero(np.abs(norms - 1) > POSE_TOLERANCE)):
            raise ValueError(
                f"The quaternion in line {line(wrong[0])} has length {norms[wrong[0]]:.4g}, not 1. "
                "Correct that line, or name the right columns with columns=."
            )
        return Rotation.from_quat(xyzw).as_matrix()  # the same for q and −q
    if (angles := _stack(values, ["yaw", "pitch", "roll"])) is not None:
        return Rotation.from_euler("ZYX", angles).as_matrix()
    if (vectors := _stack(values, CHANNELS["rotation_vector"])) is not None:
        return Rotation.from_rotvec(vectors).as_matrix()
    if (entries := _stack(values, CHANNELS["rotation"])) is not None:
        return entries.reshape(-1, 3, 3)
    if "heading" in values:
        cos, sin = np.cos(values["heading"]), np.sin(values["heading"])
        return np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)
    return None
