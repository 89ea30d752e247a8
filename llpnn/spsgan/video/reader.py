"""Reading a video file, through PyAV: `pip install "llpnn[video]"`."""

import math
import os
from typing import Any

import numpy as np

from llpnn.arguments import require_count
from llpnn.spsgan.video.footage import Frames, require_size


def read_clip(
    path: str | os.PathLike[str], *, pixels: int = 64, start: float = 0.0, stop: float = math.inf
) -> Frames:
    """The frames of a video file from `start` to before `stop` seconds, upright and in 8-bit RGB.

    They are shrunk, as they are read, until the longer side has `pixels`. The result must fit the
    limits of `fit`: sides of 16 to 128 pixels, 200,000 frames and 512 MiB.

    Raises:
        ValueError: if the file is not a video, or is over those limits.
        ImportError: if PyAV is not installed.
    """
    try:
        import av
    except ImportError as error:
        raise ImportError('Reading video takes PyAV: pip install "llpnn[video]"') from error
    require_count("pixels", pixels)
    if not 0 <= start < stop:
        raise ValueError(f"start={start!r}, stop={stop!r}: give seconds, with 0 ≤ start < stop.")
    # A playlist may name other sources. Only files are followed.
    options = {"protocol_whitelist": "file"}
    with open(path, "rb") as file:
        try:
            with av.open(file, mode="r", container_options=options) as container:
                frames = _decode(container, pixels, start, stop)
        except (av.FFmpegError, OSError) as error:
            raise ValueError(
                f"{path} is damaged or is not a video ({error}). Export it again as MP4."
            ) from error
    if not frames:
        raise ValueError(
            f"{path} has no pictures between {start:g} and {stop:g} seconds. Give a video file, "
            "and times within it."
        )
    return np.stack(frames)


def _decode(container: Any, pixels: int, start: float, stop: float) -> list[np.ndarray]:
    if not container.streams.video:
        return []
    stream = container.streams.video[0]
    frames: list[np.ndarray] = []
    for index, frame in enumerate(container.decode(stream)):
        # A bare stream has no clock of its own.
        time = index / stream.guessed_rate if frame.time is None else frame.time
        if index == 0:
            origin, scale = time, pixels / max(frame.width, frame.height)
            size = {"height": round(scale * frame.height), "width": round(scale * frame.width)}
        if time - origin >= stop:
            break
        if time - origin >= start:
            require_size(len(frames) + 1, **size)
            picture = frame.to_ndarray(format="rgb24", interpolation="AREA", **size)
            frames.append(np.rot90(picture, round(frame.rotation / 90)).copy())
    return frames
