#!/usr/bin/env python3
"""Measure what `aidge-rs fit` saves in onnxruntime: resident memory and time, at its defaults on one thread.

Each model runs three times in a process of its own. Needs Linux, numpy, onnx, onnxruntime and a release build.
"""

import argparse
import multiprocessing
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import onnxruntime as ort
from compare import print_row, random_inputs

RUNS = 3


def resident_kib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def cost(path: Path) -> tuple[int, float]:
    """The MiB by which resident memory grows, and the least CPU time of a run."""
    inputs, options = random_inputs(path, open_size=1), ort.SessionOptions()
    options.intra_op_num_threads = 1
    before, times = resident_kib(), []
    session = ort.InferenceSession(path, options)
    for _ in range(RUNS):
        start = time.process_time()
        session.run(None, inputs)
        times.append(time.process_time() - start)
    return (resident_kib() - before) // 1024, min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--input-shape", required=True)
    parser.add_argument("--memory", required=True)
    parser.add_argument("--binary", default=str(Path(__file__).parents[1] / "target/release/aidge-rs"))
    options = parser.parse_args()

    print_row(["Form", "Resident MiB", "Seconds"])
    print_row(["---", "---:", "---:"])
    shared = [options.model, "--no-verify", "--input-shape", options.input_shape]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        for form, command in [("Untiled", ["simplify"]), ("Fitted", ["fit", "--memory", options.memory])]:
            subprocess.run([options.binary, *command, *shared, "-o", path], check=True, stdout=subprocess.DEVNULL)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                mebibytes, seconds = pool.apply(cost, (path,))
            print_row([form, f"{mebibytes:,}", f"{seconds:.2f}"])


if __name__ == "__main__":
    main()
