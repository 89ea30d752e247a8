"""Chapter 16's own code, run on recordings like those that its readers bring."""

import re
import zipfile
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
from notebooks import ROOT
from scipy.integrate import solve_ivp

CELLS = nbformat.read(ROOT / "book/16_phone.ipynb", as_version=4).cells
MOMENTS = np.array([0.2, 0.81, 1.0])
SPINS = np.array([[9.0, 12, 5], [-6, 5, 14], [11, -9, -7], [4, 13, -8]])
PHYPHOX = ",".join(['"Time (s)"', *(f'"Gyroscope {axis} (rad/s)"' for axis in "xyz")])


def tosses(count, duration, start=0.0):
    """Rows of a time and three rates: every 2 s a wind-up, a flight with drag and a catch."""

    def euler(_, w):
        return np.cross(MOMENTS * w, w) / MOMENTS - 0.004 * np.linalg.norm(w) * w

    times = np.arange(round(100 * duration)) / 100
    rates = np.zeros((count, 200, 3))
    for toss, spin in zip(rates, SPINS, strict=False):
        flight = solve_ivp(euler, (0, duration), spin, t_eval=times, rtol=1e-8).y.T
        toss[50:60] = np.arange(10)[:, None] / 10 * spin
        toss[60 : 60 + len(flight)] = flight
    rates = rates.reshape(-1, 3) + 0.01 * np.random.default_rng(0).normal(size=(200 * count, 3))
    return np.column_stack([start + np.arange(200 * count) / 100, rates])


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows.tolist()), ""])


def run(path=None, instead_of_path=None):
    """The chapter's variables, after all its cells that depend on the reader's file."""
    names = {}
    for cell in CELLS:
        skipped = "%pip" in cell.source or "mistakes = " in cell.source
        if cell.cell_type == "code" and not skipped:
            exec(cell.source.replace("path = None", f"path = {path!r}"), names)
            if instead_of_path and "path = None" in cell.source:
                instead_of_path(names)
    return SimpleNamespace(**names)


@pytest.mark.filterwarnings("ignore::UserWarning")  # forecasts leave so short a flight's range
def test_one_short_toss_in_a_zip_under_the_home_folder(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "Gyroscope.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("Raw Data.csv", table(PHYPHOX, tosses(1, 0.3, start=15)))
        archive.writestr("meta/device.csv", '"property","value"\n"version","1.1.16"\n')
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    chapter = run("~/Gyroscope.zip")
    assert len(chapter.flights) == 1
    assert chapter.opening.times[0][0] == 15

    (summary,) = re.findall(
        r"```python\n(flights = .*?)```", "".join(c.source for c in CELLS), re.S
    )
    exec(summary.replace("Raw Data.csv", "~/Gyroscope.zip"), {"llpnn": chapter.llpnn})


def test_three_tosses_are_all_drawn_after_a_gap(tmp_path):
    rows = tosses(3, 0.6)
    rows[200:, 0] += 5
    (path := tmp_path / "Raw Data.csv").write_text(table(PHYPHOX, rows))
    with pytest.warns(UserWarning, match="gap"):
        chapter = run(str(path))
    drawn, _ = chapter.speeds["proposed flights"]
    assert len(chapter.flights) == 3
    assert np.isin(np.concatenate(list(chapter.flights.times)), drawn).all()
    assert np.allclose(chapter.model.moments, MOMENTS, atol=0.03)


def test_an_upload_keeps_the_name_that_tells_its_sensor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = tosses(2, 0.6)
    content = table("time,seconds_elapsed,z,y,x", np.column_stack([1e9 * rows[:, 0], rows]))
    button = SimpleNamespace(
        value=[SimpleNamespace(name="Accelerometer.csv", content=content.encode())]
    )
    (save,) = re.findall(r"```python\n(path, .*?)```", "".join(c.source for c in CELLS), re.S)

    def upload(names):
        names["button"] = button
        exec(save, names)

    with pytest.raises(ValueError, match="is from an accelerometer"):
        run(instead_of_path=upload)
