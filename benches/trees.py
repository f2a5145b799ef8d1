"""Times exported tree ensembles beside onnxruntime, tl2cgen, XGBoost and LightGBM, each on one thread.

    cargo build --release && python benches/trees.py

Needs lightgbm, onnxmltools, onnxruntime, scikit-learn, tl2cgen, treelite and xgboost. Prints Markdown tables.
"""

import argparse
import ctypes
import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import tl2cgen
import treelite
import xgboost
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import make_classification

FEATURES, BATCH_ROWS, SINGLE_ROWS, ROUNDS = 20, 4096, 256, 9
FLAGS = ["-O3", "-march=native", "-fPIC"]
TYPES = [("rows", FloatTensorType([None, FEATURES]))]

Array = NDArray[Any]
Action = Callable[[], Any]


@dataclass
class Trained:
    name: str
    rows: Array
    onnx: bytes
    treelite: treelite.Model
    predict: Callable[[Array], Array]
    is_classifier: bool


@dataclass
class Runner:
    """Calls that are ready to be timed. `batch` returns the scores."""

    batch: Action
    singles: list[Action]
    compile_seconds: float | None = None


def train_xgboost(name: str, rows: Array, targets: Array) -> Trained:
    training = xgboost.DMatrix(rows[BATCH_ROWS:], targets[BATCH_ROWS:])
    booster = xgboost.train({"max_depth": 6, "nthread": 1}, training, 100)
    onnx = onnxmltools.convert_xgboost(booster, initial_types=TYPES).SerializeToString()
    model = treelite.frontend.from_xgboost(booster)
    return Trained(name, rows[:BATCH_ROWS], onnx, model, booster.inplace_predict, False)


def train_lightgbm(name: str, rows: Array, targets: Array, categories: list[int], **settings: Any) -> Trained:
    training = lightgbm.Dataset(rows[BATCH_ROWS:], targets[BATCH_ROWS:], categorical_feature=categories)
    booster = lightgbm.train({"num_threads": 1, "verbose": -1, **settings}, training)
    onnx = onnxmltools.convert_lightgbm(booster, initial_types=TYPES, zipmap=False).SerializeToString()
    model, predict = treelite.frontend.from_lightgbm(booster), partial(booster.predict, num_threads=1)
    return Trained(name, rows[:BATCH_ROWS], onnx, model, predict, "num_class" in settings)


def train() -> Iterator[Trained]:
    """Each model learns from two thirds of the rows, and is timed on the first."""
    rows, classes = make_classification(
        3 * BATCH_ROWS, FEATURES, n_informative=12, n_classes=3, random_state=0
    )
    rows = rows.astype(np.float32)
    targets = classes + rows[:, 0] * rows[:, 1]
    yield train_xgboost("XGBoost, 100 trees of depth 6", rows, targets)
    settings = {"objective": "multiclass", "num_class": 3, "num_iterations": 50}
    yield train_lightgbm("LightGBM, 3 classes, 150 trees of 31 leaves", rows, classes, [], **settings)
    binned = np.hstack([np.floor(2 * rows[:, :5]) % 24, rows[:, 5:]])
    yield train_lightgbm("LightGBM, categories, 100 trees of 31 leaves", binned, targets, list(range(5)))


def compiled(folder: Path) -> tuple[Path, float]:
    """A shared library of what `recipe.json` lists, and the CPU seconds that it took."""
    recipe = json.loads((folder / "recipe.json").read_text())
    files = [f"{source['name']}.c" for source in recipe["sources"]] + recipe.get("extra", [])
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(["cc", *FLAGS, "-shared", *files, "-lm", "-o", "model.so"], cwd=folder, check=True)
    return folder / "model.so", sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def pointers(*arrays: Array) -> list[ctypes.c_void_p]:
    return [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]


def through_python(predict: Callable[[Array], Array], rows: Array) -> Runner:
    return Runner(partial(predict, rows), [partial(predict, row[None]) for row in rows[:SINGLE_ROWS]])


def with_onnxruntime(model: Trained, rows: Array) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.onnx, options)
    return through_python(lambda rows: session.run(None, {"rows": rows})[-1], rows)


def with_aidge(model: Trained, rows: Array, binary: Path, folder: Path, weights: str) -> Runner:
    source, folder = folder / "model.onnx", folder / weights
    source.write_bytes(model.onnx)
    subprocess.run(
        [binary, "export", source, "-o", folder, "--weights", weights], check=True, capture_output=True
    )
    path, seconds = compiled(folder)
    library = ctypes.CDLL(str(path))
    scores = np.empty((len(rows), library.model_classes()), np.float32)
    outputs = pointers(*[np.empty(len(rows), np.int64)] * model.is_classifier, scores)

    def batch() -> Array:
        library.model_run_batch(ctypes.c_size_t(len(rows)), *pointers(rows), *outputs)
        return scores

    singles = [partial(library.model_run, *pointers(row), *outputs) for row in rows[:SINGLE_ROWS]]
    return Runner(batch, list(singles), seconds)


def with_tl2cgen(model: Trained, rows: Array, folder: Path) -> Runner:
    """Single rows go straight to its C function, as ours do."""
    tl2cgen.generate_c_code(model.treelite, folder / "tl2cgen", {})
    path, seconds = compiled(folder / "tl2cgen")
    predictor, library = tl2cgen.Predictor(path, nthread=1), ctypes.CDLL(str(path))
    entries, (scores,) = rows.astype(predictor.threshold_type), pointers(np.zeros(FEATURES))
    singles = [partial(library.predict, *pointers(row), 0, scores) for row in entries[:SINGLE_ROWS]]
    return Runner(partial(predictor.predict, tl2cgen.DMatrix(entries)), list(singles), seconds)


def microseconds(calls: dict[str, list[Action]], rows: int) -> dict[str, float]:
    """The least CPU time for a row, taking turns so that noise hits all alike."""
    best = dict.fromkeys(calls, np.inf)
    for _ in range(ROUNDS):
        for name, actions in calls.items():
            start = time.process_time()
            for action in actions:
                action()
            best[name] = min(best[name], (time.process_time() - start) * 1e6 / rows)
    return best


def table_row(name: str, times: dict[str, float]) -> str:
    ours, *peers = times.values()
    return f"| {name} | {' | '.join(f'{each:.2f}' for each in times.values())} | {min(peers) / ours:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/aidge-rs"))
    binary = parser.parse_args().binary
    columns = "aidge-rs | onnxruntime | tl2cgen | Its own library | Fastest peer over aidge-rs |\n"
    columns += "|---" * 6 + "|"
    batches, singles = [f"| µs a row, in a batch | {columns}"], [f"| µs a row, one by one | {columns}"]
    compiles = ["| Seconds to compile | `--weights elf` | `--weights c` | tl2cgen |\n|---|---|---|---|"]
    for model in train():
        rows = model.rows
        with tempfile.TemporaryDirectory() as scratch:
            elf, arrays = (with_aidge(model, rows, binary, Path(scratch), form) for form in ("elf", "c"))
            runners = {
                "aidge-rs": elf,
                "onnxruntime": with_onnxruntime(model, rows),
                "tl2cgen": with_tl2cgen(model, rows, Path(scratch)),
                "its own library": through_python(model.predict, rows),
            }
        for name, runner in runners.items():
            agrees = np.isclose(np.ravel(runner.batch()), np.ravel(model.predict(rows)), atol=1e-3)
            assert agrees.mean() > 0.999, f"{name} gives other scores for {model.name}"
        times = microseconds({name: [runner.batch] for name, runner in runners.items()}, BATCH_ROWS)
        batches.append(table_row(model.name, times))
        times = microseconds({name: runner.singles for name, runner in runners.items()}, SINGLE_ROWS)
        singles.append(table_row(model.name, times))
        seconds = (f"{runner.compile_seconds:.1f}" for runner in (elf, arrays, runners["tl2cgen"]))
        compiles.append(f"| {model.name} | {' | '.join(seconds)} |")
    print("\n\n".join("\n".join(table) for table in (batches, singles, compiles)))


if __name__ == "__main__":
    main()
