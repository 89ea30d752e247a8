"""What every experiment shares: timing a run, and storing its record beside the weights."""

import argparse
import json
import os
import platform
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import jax

from llpnn import pretrained


def timed(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, and the wall and processor seconds it took, with nothing compiled beforehand."""
    jax.clear_caches()
    processor = time.process_time()
    result, wall = clocked(work)
    return result, wall, time.process_time() - processor


def clocked(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gigabytes() -> float:
    """Of this process, on Linux. The peak that getrusage gives starts from the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6


def run_sections(description: str | None, *functions: Callable[[], None]) -> None:
    """Run those of the functions that the command line names, or all of them."""
    sections = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    chosen = parser.parse_args().sections or list(sections)
    if unknown := set(chosen) - set(sections):
        parser.error(f"unknown section {unknown.pop()!r}; choose from {', '.join(sections)}")
    for section in chosen:
        sections[section]()


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor()
    return f"{processor}, {os.cpu_count()} cores, JAX {jax.__version__} on {jax.default_backend()}"


def commit() -> str:
    """The commit whose code runs, marked if the package's source has changes on top of it."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=pretrained.FOLDER.parent, text=True)

    changed = git("status", "--porcelain", "--", "*.py")
    return git("rev-parse", "--short", "HEAD").strip() + " with changes" * bool(changed)


COMMIT = commit()  # as the run starts


def read(table: str) -> dict[str, Any]:
    return pretrained.table(table) if (pretrained.FOLDER / f"{table}.json").exists() else {}


def store(table: str, name: str, record: dict[str, Any]) -> None:
    """Put one record into a stored table, and print it."""
    record = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in record.items()}
    print(name, record, flush=True)
    record |= {"hardware": hardware(), "commit": COMMIT}
    records = dict(sorted((read(table) | {name: record}).items()))
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in records.items()]
    partial = pretrained.FOLDER / f"{table}.{os.getpid()}.partial"
    partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    partial.replace(pretrained.FOLDER / f"{table}.json")
