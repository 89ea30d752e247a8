"""From a path or an open file to the tables in it, each as the bytes of a text file."""

import io
import os
import re
import zipfile
import zlib
from typing import IO, Any, NamedTuple

import pandas as pd

MAX_BYTES = 2 * 10**9
MAX_ROWS = 10**7
HEAD = 2**18  # bytes in which the header and the first rows are looked for
_CHUNK = 2**22  # `read(n)` reserves n bytes, however few there are
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how these files begin
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tum")
_VICON_SECTION = re.compile(
    rb'(?i)(?<![^\r\n])(?:\xef\xbb\xbf)?"?'
    rb"(devices|joints|model outputs|objects|segments|trajectories)\W*[\r\n]"
)


class Part(NamedTuple):
    """A whole file, a member of an archive, a sheet of a workbook or a section of an export."""

    name: str
    content: bytes
    lines_before: int = 0


def parts(source: Any) -> list[Part]:
    content = _load(source)
    if content.startswith(_XLS):
        return _sheets(content)
    if content.startswith(_ZIP):
        try:
            return _unpacked(content)
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise ValueError(
                f"The archive is damaged or locked ({error}). Export it again."
            ) from error
    is_vicon = b"sub frame" in content[:HEAD].lower()
    if not is_vicon or not (marks := list(_VICON_SECTION.finditer(content))):
        return [Part("", content)]
    ends = [mark.start() for mark in marks[1:]] + [len(content)]
    return [
        Part(mark[1].decode(), content[mark.start() : end], _lines(content[: mark.start()]))
        for mark, end in zip(marks, ends, strict=True)
    ]


def _load(source: Any) -> bytes:
    if hasattr(source, "read"):
        return _read(source)
    if not isinstance(source, str | os.PathLike):
        raise ValueError("Give a path or an open file. Wrap a file's contents in io.BytesIO.")
    if os.path.isdir(path := os.path.expanduser(source)):
        raise ValueError("This is a folder. Name the gyroscope's or the poses' file in it.")
    _check_size(os.path.getsize(path))
    with open(path, "rb") as file:
        return _read(file)


def _read(file: IO[Any]) -> bytes:
    content, lines = io.BytesIO(), 0
    while chunk := file.read(_CHUNK):
        chunk = chunk.encode() if isinstance(chunk, str) else chunk
        lines += _lines(chunk)
        content.write(chunk)
        _check_size(content.tell(), lines)
    return content.getvalue()


def _lines(content: bytes) -> int:
    return content.count(b"\n") or content.count(b"\r")


def _check_size(size: int, lines: int = 0) -> None:
    if size > MAX_BYTES or lines > MAX_ROWS:
        raise ValueError(
            f"The file is past the limit of {MAX_ROWS:,} lines or {MAX_BYTES / 1e9:g} GB, "
            "unpacked. Split it, or keep only the part that you need."
        )


def _unpacked(content: bytes) -> list[Part]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
        if "xl/workbook.xml" in names:  # an .xlsx file is an archive too
            return _sheets(content)
        tables = [name for name in names if name.lower().endswith(_TEXT_SUFFIXES)]
        if not tables:
            raise ValueError(f"The archive holds no text table, only {names[:10]}. Unpack it.")
        return [Part(name, _read(archive.open(name))) for name in tables]


def _sheets(content: bytes) -> list[Part]:
    try:
        sheets = pd.read_excel(io.BytesIO(content), sheet_name=None, header=None, na_filter=False)
    except Exception as error:  # each format's reader has errors of its own
        raise ValueError(f"The workbook cannot be opened ({error}). Export it again.") from error
    return [
        Part(name, sheet.to_csv(sep="\t", header=False, index=False).encode())
        for name, sheet in sheets.items()
    ]
