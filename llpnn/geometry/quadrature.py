"""The running integral of samples that may be unevenly spaced, for NumPy or JAX arrays."""

from typing import Any, NamedTuple

from jaxtyping import Float, Int

from llpnn.geometry.group import namespace

POINTS = 6  # samples around each interval, which makes the rule one of sixth order
GAUSS = ((0.5 - 0.15**0.5, 5 / 18), (0.5, 8 / 18), (0.5 + 0.15**0.5, 5 / 18))  # nodes and weights


class Quadrature(NamedTuple):
    """The integral from each sample to the next is a weighted sum over the samples `around` it."""

    around: Int[Any, "trajectory time point"]
    weights: Float[Any, "trajectory time point"]

    @staticmethod
    def of(times: Float[Any, "trajectory time"]) -> "Quadrature":
        """Integrate Lagrange's polynomials. A short trajectory repeats its last time."""
        xp = namespace(times)
        steps = xp.diff(times, append=times[:, -1:])
        counts = 1 + (steps > 0).sum(axis=1, keepdims=True)
        centred = xp.arange(times.shape[1])[None] + 1 - POINTS // 2
        first = xp.maximum(xp.minimum(centred, counts - POINTS), 0)
        around = first[..., None] + xp.arange(POINTS)[None, None]
        exists, around = around < counts[..., None], xp.minimum(around, counts[..., None] - 1)
        nodes = times[xp.arange(len(times))[:, None, None], around] - times[..., None]
        others = exists[..., None, :] & exists[..., None] & ~xp.eye(POINTS, dtype=bool)[None, None]
        gaps = xp.where(others, nodes[..., None] - nodes[..., None, :], 1.0)

        def polynomials(share: float) -> Any:
            distances = (share * steps[..., None] - nodes)[..., None, :]
            return xp.where(others, distances / gaps, 1.0).prod(axis=-1)

        means = sum(weight * polynomials(share) for share, weight in GAUSS)
        return Quadrature(around, means * exists * steps[..., None])

    def from_end(self, values: Float[Any, "trajectory time *shape"]) -> Any:
        """The integral from each trajectory's last time back to each of its times."""
        xp = namespace(values, self.weights)
        near = values[xp.arange(len(values))[:, None, None], self.around]
        intervals = xp.einsum("jip,jip...->ji...", self.weights, near)
        return -intervals[:, ::-1].cumsum(axis=1)[:, ::-1]
