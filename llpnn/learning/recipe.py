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

    @property
    def network(self) -> tuple[tuple[int, ...] | None, str | None]:
        return self.widths, self.activation


RECIPES = {
    "default": Recipe(),
    "paper": Recipe((32, 32, 32), "tanh", "adam", integrator="magnus", literal=True),
}


def choose_recipe(name: str, own_network: bool, **options: Any) -> Recipe:
    """A named recipe with the options that are not None put in. One that is idle is refused."""
    require_choice("recipe", name, RECIPES)
    given = {option: value for option, value in options.items() if value is not None}
    recipe = replace(RECIPES[name], **given)
    idle = {
        "widths": own_network and "network= is given",
        "activation": (own_network and "network= is given")
        or (recipe.widths == () and "widths=() leaves no network"),
        "learning_rate": recipe.optimiser != "adam" and 'only optimiser="adam" has one',
    }
    for option in given:
        if reason := idle.get(option):
            raise ValueError(f"{option} would have no effect, since {reason}. Leave it out.")
    return replace(recipe, widths=None, activation=None) if own_network else recipe
