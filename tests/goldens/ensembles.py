"""Writes ensembles_N.onnx: small random tree ensembles, and the operators around them,.

N is the version of their domain. The files have onnxruntime's results, in the form that generate.py describes.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from generate import add_golden
from onnx import helper, numpy_helper

DOMAIN = "ai.onnx.ml"
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"]
AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]
THRESHOLDS = np.float32([-1, 0, 0.1, 1, 2])
FEATURES, ROWS, TREES = 3, 19, 3

random = np.random.default_rng(0)

Voters = Callable[[int], list[int]]
"""The targets that a leaf of this tree votes for."""


@dataclass
class Case:
    op: str
    attributes: dict[str, Any]
    dtype: Any = np.float32
    columns: list[list[int]] | None = None
    """A second input."""
    rows: Any = field(init=False)

    def __post_init__(self) -> None:
        exact = THRESHOLDS.astype(self.dtype)
        if exact.dtype.kind == "f":
            beside = [np.nextafter(exact, exact + side) for side in (-1, 1)]
            exact = np.concatenate([exact, exact, *beside, [np.nan, np.nan, np.inf, -np.inf, -0.0]])
        self.rows = random.choice(exact, (ROWS, FEATURES)).astype(self.dtype)


def tree(modes: int) -> list[dict[str, Any]]:
    """Nodes, parents first; a leaf is empty."""
    nodes: list[dict[str, Any]] = [{}]
    for _ in range(random.integers(1, 4)):
        nodes[random.choice([k for k, node in enumerate(nodes) if not node])].update(
            featureids=random.integers(FEATURES),
            mode=random.integers(modes),
            value=float(random.choice(THRESHOLDS)),
            missing_value_tracks_true=random.integers(2),
            truenodeids=len(nodes),
            falsenodeids=len(nodes) + 1,
        )
        nodes += [{}, {}]
    return nodes


def classic(voter: str, voters: Voters, least: float, **attributes: Any) -> dict[str, Any]:
    """The attributes of a regressor or classifier whose weights are at least `least`."""
    nodes = [(t, k, node) for t in range(TREES) for k, node in enumerate(tree(len(MODES) - 1))]
    votes = [(t, k, target) for t, k, node in nodes if not node for target in voters(t)]
    for name in ("featureids", "missing_value_tracks_true", "truenodeids", "falsenodeids"):
        attributes[f"nodes_{name}"] = [node.get(name, 0) for *_, node in nodes]
    return {
        "nodes_treeids": [node[0] for node in nodes],
        "nodes_nodeids": [node[1] for node in nodes],
        "nodes_modes": [MODES[node["mode"]] if node else "LEAF" for *_, node in nodes],
        "nodes_values": [node.get("value", 0.0) for *_, node in nodes],
        **{f"{voter}_{name}": column for name, column in zip(("treeids", "nodeids", "ids"), zip(*votes))},
        f"{voter}_weights": random.uniform(least, 0.3, len(votes)).tolist(),
        **{name: value for name, value in attributes.items() if value != []},
    }


def unified(targets: int, dtype: Any, **attributes: Any) -> dict[str, Any]:
    trees = [tree(len(MODES)) for _ in range(TREES)]
    nodes = [(t, k) for t in range(TREES) for k in range(len(trees[t]))]
    leaves, splits = ([(t, k) for t, k in nodes if bool(trees[t][k]) == kind] for kind in (False, True))
    for side in ("true", "false"):
        children = [(t, trees[t][k][f"{side}nodeids"]) for t, k in splits]
        attributes[f"nodes_{side}leafs"] = [int(child in leaves) for child in children]
        attributes[f"nodes_{side}nodeids"] = [(leaves if c in leaves else splits).index(c) for c in children]

    def column(name: str) -> list[Any]:
        return [trees[t][k][name] for t, k in splits]

    def tensor(values: Any, dtype: Any = dtype) -> onnx.TensorProto:
        return numpy_helper.from_array(np.array(values, dtype))

    sets = [
        [*random.choice(4, 2, replace=False), np.nan] for mode in column("mode") if mode == len(MODES) - 1
    ]
    return {
        **attributes,
        **({"membership_values": tensor(np.ravel(sets))} if sets else {}),
        **{f"nodes_{name}": column(name) for name in ("featureids", "missing_value_tracks_true")},
        "n_targets": targets,
        "tree_roots": [splits.index((t, 0)) for t in range(TREES)],
        "nodes_modes": tensor(column("mode"), np.uint8),
        "nodes_splits": tensor(column("value")),
        "leaf_targetids": random.integers(targets, size=len(leaves)).tolist(),
        "leaf_weights": tensor(random.uniform(0, 0.3, len(leaves))),
    }


def regressor(targets: int, voters: Voters, dtype: Any = np.float32, **attributes: Any) -> Case:
    return Case("TreeEnsembleRegressor", classic("target", voters, 0, n_targets=targets, **attributes), dtype)


def classifier(
    classes: int, voters: Voters, least: float, dtype: Any = np.float32, **attributes: Any
) -> Case:
    if random.integers(4):
        attributes["classlabels_int64s"] = [5, 7, -3][:classes]
    else:
        attributes["classlabels_strings"] = ["no", "yes", '"é"'][:classes]
    return Case("TreeEnsembleClassifier", classic("class", voters, least, **attributes), dtype)


def base(count: int) -> list[float]:
    return [float(value) for value in random.uniform(0, 0.1, count)]


def only(*targets: int) -> Voters:
    return lambda _: list(targets)


def any_of(count: int) -> Voters:
    return lambda _: [int(random.integers(count))]


def classic_cases() -> Iterator[Case]:
    transforms = itertools.cycle(TRANSFORMS)
    spreads = [(1, only(0)), (2, only(0, 1)), (2, lambda tree: [tree % 2]), (3, any_of(3))]
    for aggregate, (targets, voters) in itertools.product(AGGREGATES, spreads):
        choices = {"aggregate_function": aggregate, "post_transform": next(transforms)}
        yield regressor(targets, voters, base_values=base(targets * random.integers(2)), **choices)
    # With one margin for two classes and probit, onnxruntime leaves the second score unwritten.
    transforms = itertools.cycle(TRANSFORMS[:4])
    for voters, bases, least in itertools.product([only(0), only(1), only(0, 1)], [0, 1, 2], [0, -0.3]):
        yield classifier(2, voters, least, base_values=base(bases), post_transform=next(transforms))
    for transform, least in itertools.product(TRANSFORMS[:3], [0, -0.3]):
        yield classifier(2, only(0), least, post_transform=transform)
    for voters, bases in itertools.product(
        [only(0, 1, 2), lambda tree: [tree % 3], only(1, 2), any_of(3)], [0, 3]
    ):
        yield classifier(3, voters, -0.3, base_values=base(bases), post_transform=next(transforms))
    yield classifier(2, any_of(2), -0.3, post_transform="LOGISTIC")
    yield from (classifier(3, only(0, 1, 2), 0, dtype) for dtype in (np.float64, np.int64, np.int32))
    precise = regressor(1, only(0), np.float64)
    values = np.round(precise.attributes.pop("nodes_values"), 3)
    precise.attributes["nodes_values_as_tensor"] = numpy_helper.from_array(values)
    yield precise


def tabular_cases() -> Iterator[Case]:
    for dtype, count in [
        (np.float32, FEATURES),
        (np.float32, 1),
        (np.float64, FEATURES),
        (np.int64, FEATURES),
    ]:
        yield Case("Scaler", {"offset": base(count), "scale": base(count)}, dtype)
    for missing, count in [(np.nan, FEATURES), (1.0, 1)]:
        yield Case("Imputer", {"imputed_value_floats": base(count), "replaced_value_float": missing})
    yield Case("ArrayFeatureExtractor", {}, columns=[[2, 0], [1, 2]])
    lists: dict[str, Any] = {
        "values_floats": [0.5, 7.0],
        "values_int64s": [5, 7],
        "values_strings": ["a", "b"],
    }
    for name, values in lists.items():
        yield Case("LabelEncoder", {"keys_int64s": [2, -1], name: values}, np.int64)
    yield Case("LabelEncoder", {"keys_int64s": [0], "values_int64s": [4], "default_int64": 9}, np.int64)


def unified_cases() -> Iterator[Case]:
    for k in range(10):
        dtype = np.float64 if k % 4 == 3 else np.float32
        yield Case(
            "TreeEnsemble", unified(1 + k % 3, dtype, aggregate_function=k % 4, post_transform=k % 5), dtype
        )


def model_of(graph: onnx.GraphProto, version: int) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(DOMAIN, version)], ir_version=10)


def graph_of(case: Case, name: str, version: int) -> onnx.GraphProto:
    outputs = [f"{name}.labels"] * (case.op == "TreeEnsembleClassifier") + [f"{name}.scores"]
    node = helper.make_node(case.op, [f"{name}.rows"], outputs, domain=DOMAIN, **case.attributes)
    graph = helper.make_graph([node], "goldens", [], [onnx.ValueInfoProto(name=name) for name in outputs])
    add_golden(graph, graph.input, node.input[0], case.rows)
    if case.columns:
        node = graph.node[0]
        node.input.append(f"{name}.columns")
        graph.initializer.append(numpy_helper.from_array(np.array(case.columns), node.input[1]))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model_of(graph, version).SerializeToString(), options)
    del graph.output[:]
    for output, value in zip(outputs, session.run(None, {node.input[0]: case.rows})):
        add_golden(graph, graph.output, output, value)
    return graph


def main() -> None:
    for version, cases in [(3, classic_cases()), (5, unified_cases()), (2, tabular_cases())]:
        graph = onnx.GraphProto()
        for number, case in enumerate(cases):
            graph.MergeFrom(graph_of(case, f"e{number}", version))
        onnx.save(model_of(graph, version), Path(__file__).with_name(f"ensembles_{version}.onnx"))


if __name__ == "__main__":
    main()
