"""Times exported C beside onnxruntime on one thread, untiled and in the least RAM. Prints a Markdown table.

    cargo build --release && python benches/export.py [MODEL.onnx]...

Needs numpy, onnxruntime, `size` and a C compiler, which CC may name. Each model has float inputs of fixed shapes.
"""

# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import ctypes
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

SAMPLES = [Path("models") / f"{name}.onnx" for name in ("mobilenet", "mobilenet_int8", "unet")]
COLUMNS = ["Model", "onnxruntime", "C", "Ratio", "Arena", "Least arena", "C in that", "Flash for that"]
ROUNDS = 15
COMPILER = os.environ.get("CC", "cc")

Arrays = list[NDArray[Any]]


@dataclass
class Build:
    run: Callable[[], int]
    outputs: Arrays
    arena_bytes: int
    flash_bytes: int


def output_of(*command: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(export: list[str | Path], inputs: Arrays, flags: list[str], folder: Path) -> Build:
    summary = json.loads(output_of(*export, "--json", "--weights=elf", "-o", folder))
    output_of(COMPILER, "-std=c11", *flags, "-fPIC", "-c", "model.c", folder=folder)
    output_of(COMPILER, "-shared", "model.o", "model_arrays.o", "-lm", "-o", "model.so", folder=folder)
    totals = output_of("size", "--totals", "model.o", "model_arrays.o", folder=folder).splitlines()[-1]
    code_and_constants, data, *_ = totals.split()

    outputs = [np.empty(port["shape"], port["type"]) for port in summary["outputs"]]
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in inputs + outputs]
    run = ctypes.CDLL(str(folder / "model.so")).model_run
    return Build(lambda: run(*pointers), outputs, summary["arena_bytes"], int(code_and_constants) + int(data))


def milliseconds(*actions: Callable[[], Any]) -> list[float]:
    """The least CPU time of each, taking turns so that noise hits all alike."""
    best = [np.inf] * len(actions)
    for _ in range(ROUNDS):
        for number, action in enumerate(actions):
            start = time.process_time()
            action()
            best[number] = min(best[number], (time.process_time() - start) * 1e3)
    return best


def measure(model: Path, binary: Path, flags: list[str]) -> list[str]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session, random = onnxruntime.InferenceSession(model, options), np.random.default_rng(0)
    feed = {port.name: random.standard_normal(port.shape, np.float32) for port in session.get_inputs()}
    with tempfile.TemporaryDirectory() as scratch:
        free, least = (
            build([binary, "export", model, *budget], list(feed.values()), flags, Path(scratch) / name)
            for name, budget in [("free", []), ("least", ["--memory=min"])]
        )
    peer, ours, tiled = milliseconds(lambda: session.run(None, feed), free.run, least.run)

    # One flipped rounding spreads through an 8-bit model.
    tolerance = 0.25 if b"QuantizeLinear" in model.read_bytes() else 1e-4
    for expected, *results in zip(session.run(None, feed), free.outputs, least.outputs, strict=True):
        error = np.abs(np.array(results) - expected).max() / np.abs(expected).max()
        assert error <= tolerance, f"the C of {model} is off by {error} of an output's range"
    return [
        model.stem,
        f"{peer:.2f} ms",
        f"{ours:.2f} ms",
        f"{ours / peer:.1f}",
        f"{free.arena_bytes:,}",
        f"{least.arena_bytes:,}",
        f"{tiled:.2f} ms",
        f"{least.flash_bytes:,}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, default=SAMPLES)
    parser.add_argument("--binary", type=Path, default=Path("target/release/aidge-rs"))
    parser.add_argument("--cflags", default="-O3 -march=native")
    arguments = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n|---{'|--:' * (len(COLUMNS) - 1)}|")
    for model in arguments.models:
        print(f"| {' | '.join(measure(model, arguments.binary, arguments.cflags.split()))} |", flush=True)


if __name__ == "__main__":
    main()
