"""A sample model of sound, as it would be written for whole recordings."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def denoiser() -> onnx.ModelProto:
    """A U-Net along time with a GRU in the middle. It first divides the recording by its loudest sample."""
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights = [numpy_helper.from_array(np.array([1], np.int64), "direction_axis")]

    def add(op: str, name: str, inputs: list[str], **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def weight(name: str, shape: list[int], fan_in: int) -> str:
        values = random.normal(0, fan_in**-0.5, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, name))
        return name

    def layer(op: str, name: str, x: str, shape: list[int], fan_in: int) -> str:
        kernel = weight(f"{name}.weight", [*shape, 8], fan_in)
        return add(op, name, [x, kernel], kernel_shape=[8], strides=[4], pads=[2, 2])

    peak = add("ReduceMax", "peak", [add("Abs", "magnitude", ["noisy"])], axes=[2])
    levelled = add("Div", "levelled", ["noisy", peak])
    skip = add("Relu", "down1.relu", [layer("Conv", "down1", levelled, [16, 1], 4)])
    x = add("Relu", "down2.relu", [layer("Conv", "down2", skip, [32, 16], 64)])

    gates = [weight(f"gru.{name}", [1, 96, 32], 32) for name in ("input", "recurrent")]
    x = add("GRU", "gru", [add("Transpose", "frames", [x], perm=[2, 0, 1]), *gates], hidden_size=32)
    x = add("Transpose", "features", [add("Squeeze", "forward", [x, "direction_axis"])], perm=[1, 2, 0])

    x = add("Relu", "up2.relu", [layer("ConvTranspose", "up2", x, [32, 16], 32)])
    add("Tanh", "clean", [layer("ConvTranspose", "up1", add("Add", "join", [x, skip]), [16, 1], 32)])

    ends = [("noisy", "samples"), ("clean", "clean_samples")]
    inputs, outputs = ([helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [1, 1, t])] for n, t in ends)
    graph = helper.make_graph(nodes, "denoiser", inputs, outputs, weights)
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8, producer_name="aidge-rs samples")
