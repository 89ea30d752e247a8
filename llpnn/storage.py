"""The model file: one `.npz` of plain arrays and a JSON description of how they fit together.

Nothing is pickled, so opening a file never runs code. A class joins the format by inheriting from
`Storable`; this module knows none of them by name.
"""

import dataclasses
import importlib
import json
import os
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any, ClassVar

import jax
import numpy as np

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2**30
_HEADER = "llpnn"
_KINDS: dict[str, type["Storable"]] = {}


class Storable:
    """Gives a dataclass `save`, and makes it known to `load`: `class M(Storable, kind="m")`.

    Fields may hold arrays, numbers, strings, None, other Storables, and tuples, lists and
    string-keyed dicts of those. The kind and the field names are part of the file format; a field
    added later needs a default, so that older files still open.
    """

    _kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls._kind = kind
            _KINDS[kind] = cls

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write to exactly `path`. A file already there is replaced whole or not at all."""
        path = Path(path).expanduser()
        arrays: dict[str, Any] = {}
        header = json.dumps({"version": FORMAT_VERSION, "content": _encode(self, arrays)})
        arrays[_HEADER] = np.frombuffer(header.encode(), np.uint8)
        if not path.parent.is_dir():
            raise ValueError(f"Cannot save {path}: create the folder {path.parent} first.")
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name a file, such as {path / 'model.npz'}.")
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                np.savez_compressed(file, **arrays)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Open any model written by its `save` method."""
    damage = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
    nonsense = (KeyError, TypeError, ValueError, AttributeError)
    with Path(path).expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                if _HEADER not in archive:
                    raise _Refusal("is not an llpnn model: it was not written by `model.save`.")
                assert archive.zip is not None
                if sum(i.file_size for i in archive.zip.infolist()) > MAX_UNPACKED_BYTES:
                    raise _Refusal("unpacks to over 1 GiB, the limit for a model file.")
                header = json.loads(archive[_HEADER].tobytes())
                if header["version"] > FORMAT_VERSION:
                    raise _Refusal(
                        f"has format {header['version']}, newer than this llpnn reads "
                        f"({FORMAT_VERSION}). Upgrade llpnn."
                    )
                return _decode(header["content"], archive)
        except _Refusal as refusal:
            raise ValueError(f"{path} {refusal}") from None
        except damage + nonsense as error:
            raise ValueError(
                f"{path} is damaged or is not an llpnn model ({error}). Save or copy it again."
            ) from error


class _Refusal(Exception):
    """A sound file that cannot be opened; the message continues its name."""


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, Storable) and dataclasses.is_dataclass(value):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        return {"kind": value._kind, "fields": _encode(fields, arrays)}
    if isinstance(value, np.ndarray | jax.Array):
        name = f"array_{len(arrays)}"
        arrays[name] = np.asarray(value)
        return {"array": name}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple):
        return {"tuple": [_encode(item, arrays) for item in value]}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(node: Any, arrays: Any) -> Any:
    match node:
        case {"kind": kind, "fields": fields}:
            if kind not in _KINDS:  # these define kinds too, and are imported only on first use
                importlib.import_module("llpnn.baselines")
                importlib.import_module("llpnn.spsgan")
            if kind not in _KINDS:
                raise _Refusal(f"holds a {kind!r}, which this llpnn does not know. Upgrade llpnn.")
            return _KINDS[kind](**_decode(fields, arrays))
        case {"array": name}:
            return arrays[name]
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(_decode(item, arrays) for item in items)
        case list():
            return [_decode(item, arrays) for item in node]
    return node
