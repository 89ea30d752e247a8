"""Checks a notebook's sliders as a reader meets them: after "Run all".

A live slider calls its function when it is moved. If a later cell has reused a name that the
function reads, it then draws something else, or fails. The built page, whose figures are all
computed at once, would never show that. This module runs inside the notebook's kernel.
"""

from time import perf_counter

from llpnn.plotting.sliders import Sweep

shown: list[tuple[Sweep, str]] = []


def _at_start(sweep: Sweep) -> str:
    return sweep.figure(**{name: s.start for name, s in sweep.sliders.items()}).to_json()


def watch() -> None:
    """From now on, a displayed sweep draws its first figure, as its widget would, and is kept.

    The widget itself is left out, since nbclient can stall on one until its time limit.
    """
    Sweep._ipython_display_ = lambda sweep: shown.append((sweep, _at_start(sweep)))


def check() -> None:
    """Fail unless every sweep still draws what it drew."""
    for sweep, figure in shown:
        assert _at_start(sweep) == figure, (
            f"The slider of {sweep.draw.__name__} draws another figure after the later cells have "
            "run. One of them reuses a name that it reads: rename that."
        )


def slowest_move() -> float:
    """The seconds that the kernel takes over the slowest setting of any one slider."""
    seconds = [0.0]
    for sweep, _ in shown:
        start = {name: slider.start for name, slider in sweep.sliders.items()}
        for name, slider in sweep.sliders.items():
            for index in range(len(slider.values)):
                began = perf_counter()
                sweep.figure(**start | {name: index}).to_json()
                seconds.append(perf_counter() - began)
    return max(seconds)
