"""Everything that can be chosen about training, and the two named sets of choices."""

from dataclasses import dataclass, replace
from typing import Any

from llpnn.arguments import require_choice, require_count
from llpnn.geometry.integrate import INTEGRATORS
from llpnn.networks import ACTIVATIONS
from llpnn.storage import Storable

OPTIMISERS = ("levenberg-marquardt", "adam")


@dataclass(frozen=True)
class Recipe(Storable, kind="Recipe"):
    """A None leaves the choice to `fit`.

    `literal` follows the paper's conventions: tr B = 1, no offset, raw inputs, a network that is
    anchored at the origin and always kept, and unweighted losses (23) and (32) as printed.
    """

    widths: tuple[int, ...] | None = None
    activation: str | None = None
    optimiser: str = "levenberg-marquardt"
    epochs: int | None = None
    learning_rate: float | None = None
    integrator: str = "munthe-kaas"
    literal: bool = False

    def __post_init__(self) -> None:
        require_choice("activation", self.activation, (None, *ACTIVATIONS))
        require_choice("optimiser", self.optimiser, OPTIMISERS)
        require_choice("integrator", self.integrator, INTEGRATORS)
        if self.widths is not None:
            if not isinstance(self.widths, tuple | list):
                raise ValueError(f"widths must be layer sizes like (32, 32), not {self.widths!r}.")
            for width in self.widths:
                require_count("Each of the widths", width)
            object.__setattr__(self, "widths", tuple(map(int, self.widths)))
        if self.epochs is not None:
            require_count("epochs", self.epochs)
        if self.learning_rate is not None and not self.learning_rate > 0:
            raise ValueError(f"learning_rate must be positive, not {self.learning_rate!r}.")

    def architectures(self, size: int, method: str) -> list[tuple[tuple[int, ...], str]]:
        """The networks to try on `size` active directions, smallest first."""
        # A Lagrangian bends sharply near the origin, and depth serves it better than width.
        deep, wide = (size + 10, 12, 12), (max(28, 2 * size + 8), 12)
        general = (
            self.widths or (deep if method == "lagrangian" else wide),
            self.activation or "conic",
        )
        if self.widths == ():
            return []
        if self.widths or self.activation or method == "lagrangian":
            return [general]
        return [((size + 6, 5), "square"), general]


RECIPES = {
    "default": Recipe(),
    "paper": Recipe((32, 32, 32), "tanh", "adam", integrator="magnus", literal=True),
}


def choose_recipe(name: str, **options: Any) -> Recipe:
    """A named recipe, with the options that are not None put in."""
    require_choice("recipe", name, RECIPES)
    return replace(RECIPES[name], **{k: v for k, v in options.items() if v is not None})
