"""The samples that are no networks on images: boosted trees and a graph network."""

import itertools
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

FLOAT = onnx.TensorProto.FLOAT


def model_of(graph: onnx.GraphProto) -> onnx.ModelProto:
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8, producer_name="aidge-rs samples")


def boosted_trees() -> onnx.ModelProto:
    """Twenty trees of depth four for each of three classes, on eight features."""
    random, labels, splits = np.random.default_rng(0), ["low", "medium", "high"], 2**4 - 1
    trees, nodes = np.divmod(np.arange(20 * len(labels) * (2 * splits + 1)), 2 * splits + 1)
    is_split = nodes < splits
    columns = {
        "nodes_treeids": trees,
        "nodes_nodeids": nodes,
        "nodes_modes": np.where(is_split, "BRANCH_LT", "LEAF"),
        "nodes_featureids": is_split * random.integers(8, size=len(nodes)),
        "nodes_values": is_split * random.normal(size=len(nodes)),
        "nodes_missing_value_tracks_true": is_split * random.integers(2, size=len(nodes)),
        "nodes_truenodeids": is_split * (2 * nodes + 1),
        "nodes_falsenodeids": is_split * (2 * nodes + 2),
        "class_treeids": trees[~is_split],
        "class_nodeids": nodes[~is_split],
        "class_ids": trees[~is_split] % len(labels),
        "class_weights": random.normal(0, 0.2, int(np.sum(~is_split))),
    }
    attributes: dict[str, Any] = {name: column.tolist() for name, column in columns.items()}
    attributes.update(classlabels_strings=labels, base_values=[0.5, 0.25, 0.0], post_transform="SOFTMAX")
    results = ["label", "probabilities"]
    node = helper.make_node("TreeEnsembleClassifier", ["rows"], results, domain="ai.onnx.ml", **attributes)
    inputs = [helper.make_tensor_value_info("rows", FLOAT, ["N", 8])]
    outputs = [
        helper.make_tensor_value_info("label", onnx.TensorProto.STRING, ["N"]),
        helper.make_tensor_value_info("probabilities", FLOAT, ["N", len(labels)]),
    ]
    return model_of(helper.make_graph([node], "boosted_trees", inputs, outputs))


def gcn() -> onnx.ModelProto:
    """Two graph convolutions on 1,000 nodes, of which a few have most of the 6,000 edges."""
    random, count, edges, widths = np.random.default_rng(0), 1000, 6000, [16, 32, 4]
    shares = np.arange(1, count + 1) ** -0.6
    sources, destinations = random.choice(count, (2, edges), p=shares / shares.sum())
    degrees = np.bincount(destinations, minlength=count)[:, None] + 1
    constants: dict[str, Any] = {
        "sources": sources,
        "destinations": destinations[:, None],
        "norms": np.float32((degrees[sources] * degrees[destinations]) ** -0.5),
    }
    nodes, x = [], "features"
    for layer, shape in enumerate(itertools.pairwise(widths), 1):
        weight, own, sent, scaled, summed = (
            f"layer{layer}.{name}" for name in ("weight", "own", "sent", "scaled", "summed")
        )
        constants[weight] = np.float32(random.normal(0, shape[0] ** -0.5, shape))
        result = "scores" if layer == len(widths) - 1 else f"layer{layer}"
        nodes += [
            helper.make_node("MatMul", [x, weight], [own]),
            helper.make_node("Gather", [own, "sources"], [sent]),
            helper.make_node("Mul", [sent, "norms"], [scaled]),
            helper.make_node("ScatterND", [own, "destinations", scaled], [summed], reduction="add"),
            helper.make_node("Softmax" if result == "scores" else "Relu", [summed], [result]),
        ]
        x = result
    ends = [("features", widths[0]), ("scores", widths[-1])]
    inputs, outputs = ([helper.make_tensor_value_info(name, FLOAT, [count, width])] for name, width in ends)
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    return model_of(helper.make_graph(nodes, "gcn", inputs, outputs, weights))
