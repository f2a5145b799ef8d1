#!/usr/bin/env python3
"""Time `aidge-rs run` beside onnxruntime on any ONNX models, and print a Markdown table.

Both get the same seeded inputs and take turns. Each figure is the fastest of many runs, without loading.
Needs numpy, onnx and onnxruntime, and a release build of aidge-rs.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

ROUNDS = 3
Arrays = dict[str, np.ndarray]


@dataclass
class Comparison:
    """Seconds for one inference, and the largest difference as a share of an output's range."""

    ours: float
    peer: float
    difference: float
    fitted: float | None

    def cells(self) -> list[str]:
        cells = [f"{self.ours * 1e3:.2f}", f"{self.peer * 1e3:.2f}", f"{self.ours / self.peer:.2f}"]
        fitted = [] if self.fitted is None else [f"{self.fitted / self.ours:.2f}"]
        return [*cells, f"{self.difference:.0e}", *fitted]


def random_inputs(path: Path, open_size: int) -> Arrays:
    """An open batch is 1, and any other open dimension `open_size`."""
    graph = onnx.load(path, load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    random = np.random.default_rng(0)

    def draw(tensor: onnx.TypeProto.Tensor) -> np.ndarray:
        shape = [dim.dim_value or (open_size if axis else 1) for axis, dim in enumerate(tensor.shape.dim)]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 2, shape)
        return np.asarray(values, dtype)

    return {value.name: draw(value.type.tensor_type) for value in graph.input if value.name not in constants}


def inputs_of(path: Path, open_size: int) -> Arrays:
    """Those in an .npz file of the model's name, or else random ones."""
    stored = path.with_suffix(".npz")
    return dict(np.load(stored)) if stored.exists() else random_inputs(path, open_size)


def open_session(path: Path, threads: int) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    # Its threads would otherwise spin on into our turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def time_peer(session: ort.InferenceSession, inputs: Arrays, runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        session.run(None, inputs)
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def time_ours(command: list[str]) -> float:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return float(json.loads(done.stdout)["fastest_seconds"])


def process_cost(command: list[str]) -> tuple[float, int]:
    """The seconds on the clock and the most resident MiB, by GNU time."""
    done = subprocess.run(["time", "--format=%e %M", *command], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, kibibytes = done.stderr.split()[-2:]
    return float(seconds), int(kibibytes) // 1024


def is_numeric(output: object) -> bool:
    """A classifier's outputs may be strings or dictionaries."""
    return isinstance(output, np.ndarray) and output.dtype.kind in "biuf"


def difference(expected: np.ndarray, found: np.ndarray) -> float:
    expected = expected.astype(np.float64)
    return float(np.abs(expected - found).max(initial=0) / np.abs(expected).max(initial=1e-2))


def compare(path: Path, threads: int, options: argparse.Namespace, scratch: Path) -> Comparison:
    inputs, session = inputs_of(path, options.open_size), open_session(path, threads)
    given, written = scratch / "inputs.npz", scratch / "outputs.npz"
    np.savez(given, allow_pickle=False, **inputs)
    runs = 2 + int(options.seconds / ROUNDS / time_peer(session, inputs, 2))
    command = [options.binary, "run", str(path), "--json", f"--input={given}", f"--output={written}"]
    command += [f"--threads={threads}", f"--repeat={runs}"]

    peer, ours, fitted = [], [], []
    for _ in range(ROUNDS):
        peer.append(time_peer(session, inputs, runs))
        ours.append(time_ours(command))
        if options.fitted:
            fitted.append(time_ours([*command, "--memory=min", "--exclude-io"]))
    with np.load(written) as found:
        outputs = zip(session.get_outputs(), session.run(None, inputs))
        errors = [difference(value, found[output.name]) for output, value in outputs if is_numeric(value)]
    return Comparison(min(ours), min(peer), float(np.max(errors, initial=0)), min(fitted, default=None))


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--binary", default=str(Path(__file__).parents[1] / "target/release/aidge-rs"))
    parser.add_argument("--threads", type=int, nargs="+", default=[1], help="a row for each count")
    parser.add_argument("--open-size", type=int, default=224, help="for open dimensions other than the batch")
    parser.add_argument("--seconds", type=float, default=1.0, help="to spend on each figure")
    parser.add_argument("--fitted", action="store_true", help="also time each model in its least memory")
    options = parser.parse_args()

    header = ["Model", "Threads", "aidge-rs, ms", f"onnxruntime {ort.__version__}, ms", "Ratio", "Difference"]
    header += ["Fitted over untiled"] if options.fitted else []
    print_row(header)
    print_row(["---"] + ["---:"] * (len(header) - 1))
    with tempfile.TemporaryDirectory() as scratch:
        for threads in options.threads:
            ratios = []
            for path in options.models:
                comparison = compare(path, threads, options, Path(scratch))
                ratios.append(comparison.ours / comparison.peer)
                print_row([path.stem, str(threads), *comparison.cells()])
            if len(ratios) > 1:
                mean = f"**{statistics.geometric_mean(ratios):.2f}**"
                print_row(["Geometric mean", str(threads), "", "", mean] + [""] * (len(header) - 5))


if __name__ == "__main__":
    main()
