"""Writes the sample models beside this file. But for one, their weights are seeded random numbers.

Needs onnx, numpy and onnxruntime.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from denoiser import denoiser
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime import quantization  # type: ignore[import-untyped]
from trained_upscaler import photo_upscaler
from trees_and_graphs import boosted_trees, gcn

FOLDER = Path(__file__).parent
Shape = list[int | str]


class Network:
    """A graph under construction. Each layer takes and returns the name of a tensor."""

    def __init__(self, name: str, shape: Shape) -> None:
        self.name, self.shape = name, shape
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: dict[str, onnx.TensorProto] = {}
        self.channels = {"image": int(shape[1])}

    def constant(self, name: str, value: Any) -> str:
        self.weights[name] = numpy_helper.from_array(np.asarray(value, np.float32), name)
        return name

    def add(self, op: str, name: str, inputs: list[str], channels: int = 0, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.channels[name] = channels or self.channels[inputs[0]]
        return name

    def parameters(self, name: str, shape: list[int], fan_in: int, outputs: int) -> list[str]:
        """A weight that keeps the activations' size from layer to layer, and a small bias."""
        return [
            self.constant(f"{name}.weight", self.random.normal(0, (2 / fan_in) ** 0.5, shape)),
            self.constant(f"{name}.bias", self.random.normal(0, 0.1, outputs)),
        ]

    def conv(self, name: str, x: str, channels: int, kernel: int, stride: int = 1, groups: int = 1) -> str:
        depth = self.channels[x] // groups
        parameters = self.parameters(name, [channels, depth, kernel, kernel], depth * kernel**2, channels)
        window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [kernel // 2] * 4}
        return self.add("Conv", name, [x, *parameters], channels, group=groups, **window)

    def relu(self, x: str) -> str:
        return self.add("Relu", f"{x}.relu", [x])

    def relu6(self, x: str) -> str:
        return self.add("Clip", f"{x}.relu6", [x, self.constant("zero", 0), self.constant("six", 6)])

    def model(self, output: str, shape: Shape) -> onnx.ModelProto:
        ends = [("image", self.shape), (output, shape)]
        inputs, outputs = ([helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s)] for n, s in ends)
        graph = helper.make_graph(self.nodes, self.name, inputs, outputs, list(self.weights.values()))
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8, producer_name="aidge-rs samples")


def mobilenet() -> onnx.ModelProto:
    """A narrow MobileNetV2 that sorts a 128x128 image into ten classes."""
    net = Network("mobilenet", [1, 3, 128, 128])
    x = net.relu6(net.conv("stem", "image", 16, 3, stride=2))
    widths = [8, 16, 16, 24, 24, 24, 32, 32, 32, 48, 48, 64, 64]
    for number, width in enumerate(widths, 1):
        name, stride = f"block{number}", 2 if number in (2, 4, 7, 12) else 1
        y = x if number == 1 else net.relu6(net.conv(f"{name}.expand", x, 6 * net.channels[x], 1))
        y = net.relu6(net.conv(f"{name}.depthwise", y, net.channels[y], 3, stride, groups=net.channels[y]))
        y = net.conv(f"{name}.project", y, width, 1)
        x = net.add("Add", f"{name}.add", [x, y]) if stride == 1 and width == net.channels[x] else y
    x = net.relu6(net.conv("head", x, 256, 1))
    x = net.add("Flatten", "features", [net.add("GlobalAveragePool", "pool", [x])])
    x = net.add("Gemm", "scores", [x, *net.parameters("scores", [10, 256], 256, 10)], transB=1)
    return net.model(x, [1, 10])


def unet() -> onnx.ModelProto:
    """A U-Net of three levels that marks two classes in a 256x256 image."""
    net = Network("unet", [1, 3, 256, 256])

    def block(name: str, x: str, width: int) -> str:
        return net.relu(net.conv(f"{name}.conv2", net.relu(net.conv(f"{name}.conv1", x, width, 3)), width, 3))

    x, skips = "image", []
    for level, width in enumerate([8, 16, 32], 1):
        skips.append(block(f"down{level}", x, width))
        x = net.add("MaxPool", f"down{level}.pool", [skips[-1]], kernel_shape=[2, 2], strides=[2, 2])
    x = block("bottom", x, 64)
    for level, skip in reversed(list(enumerate(skips, 1))):
        name, width = f"up{level}", net.channels[skip]
        parameters = net.parameters(name, [2 * width, width, 2, 2], 2 * width, width)
        x = net.add("ConvTranspose", name, [x, *parameters], width, kernel_shape=[2, 2], strides=[2, 2])
        x = block(name, net.add("Concat", f"{name}.join", [skip, x], 2 * width, axis=1), width)
    return net.model(net.conv("mask", x, 2, 1), [1, 2, 256, 256])


def upscaler() -> onnx.ModelProto:
    """A sub-pixel network that doubles the height and width of an image of any size."""
    net = Network("upscaler", [1, 3, "height", "width"])
    x = "image"
    for number, (width, kernel) in enumerate([(32, 5), (32, 3), (32, 3)], 1):
        x = net.relu(net.conv(f"conv{number}", x, width, kernel))
    x = net.add("DepthToSpace", "upscaled", [net.conv("conv4", x, 12, 3)], blocksize=2, mode="CRD")
    return net.model(x, [1, 3, "upscaled_height", "upscaled_width"])


class Noise(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Images to calibrate on."""

    def __init__(self) -> None:
        self.images = iter(np.random.default_rng(0).standard_normal((8, 1, 3, 128, 128), np.float32))

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(({"image": image} for image in self.images), None)


def quantized(model: onnx.ModelProto) -> onnx.ModelProto:
    """Signed 8-bit QDQ, with a scale for each filter."""
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantization.quantize_static(source, result, Noise(), per_channel=True)
        return onnx.load(result)


def main() -> None:
    models = {"mobilenet": mobilenet(), "unet": unet(), "upscaler": upscaler()}
    models |= {"boosted_trees": boosted_trees(), "gcn": gcn(), "photo_upscaler": photo_upscaler()}
    models |= {"denoiser": denoiser()}
    for name, model in {**models, "mobilenet_int8": quantized(mobilenet())}.items():
        onnx.checker.check_model(model, full_check=True)
        onnx.save(model, FOLDER / f"{name}.onnx")


if __name__ == "__main__":
    main()
