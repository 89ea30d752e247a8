"""What the balance law needs of the observations. No weight enters it, so it is made once."""

from typing import Any, NamedTuple

from jaxtyping import Bool, Float, Int

from llpnn.geometry.group import Pose, Vector, namespace
from llpnn.geometry.quadrature import Quadrature
from llpnn.mechanics.llpnn import LLPNN


class Nodes(NamedTuple):
    """The samples over which a torque is integrated."""

    velocities: Float[Any, "trajectory node dim"]
    to_world: Float[Any, "trajectory node dim dim"]  # the matrix of Ad*_g⁻¹
    quadrature: Quadrature
    picks: Int[Any, "trajectory sample"]  # the nodes that are the path's samples


class Path(NamedTuple):
    """Observed trajectories of one length. `used` is False where a shorter one is padded.

    Poses are relative to each trajectory's last pose. So the Noether constant p₀ is the body
    momentum at that moment, and nothing depends on where the world's origin is.
    """

    poses: Pose
    velocities: Float[Any, "trajectory sample active"]
    coadjoint: Float[Any, "trajectory sample active dim"]  # the active rows of Ad*_g
    used: Bool[Any, "trajectory sample"]
    nodes: Nodes | None  # None for a model without torques
    impulses: Float[Any, "trajectory sample dim term"] | None = None  # see `balance.integrated`

    @staticmethod
    def of(model: LLPNN, times: Any, poses: Pose, velocities: Vector, picks: Any = None) -> "Path":
        """From arrays (trajectory, time, ...). A short trajectory repeats its last sample.

        `picks` (trajectory, sample) thins the samples that are compared. Torques use them all.
        """
        xp, group = namespace(times, poses, velocities), model.group
        times = xp.broadcast_to(times, velocities.shape[:2])
        if picks is None:
            picks = xp.broadcast_to(xp.arange(times.shape[1]), times.shape)
        picked = xp.arange(len(picks))[:, None], picks
        nodes = None
        if len(model.torques):
            to_world = group.Ad_matrix(group.relative(poses, poses[:, -1:])).swapaxes(-1, -2)
            nodes = Nodes(velocities, to_world, Quadrature.of(times), picks)
        poses = group.relative(poses[:, -1:], poses[picked])
        coadjoint = group.Ad(poses[:, :, None], xp.asarray(model.active)[None, None])
        used = xp.diff(times[picked], prepend=-xp.inf) > 0
        active = velocities[picked] @ xp.asarray(model.active).T
        return Path(poses, active, coadjoint, used, nodes)
