"""Writes classifier.tflite beside this file, with seeded random weights.

It prints TFLite Micro's scores for the picture of docs/walks/tflite.md. Needs tflite-micro and flatbuffers.
"""

import sys
from pathlib import Path

import numpy as np
from tflite_micro.python.tflite_micro import runtime

FOLDER = Path(__file__).parent
sys.path.append(str(FOLDER.parent / "tests" / "tflite"))

from builder import Builder, Tensor

RELU6 = 3


def parameters(b: Builder, x: Tensor, shape: list[int], axis: int) -> list[Tensor]:
    """A weight that keeps the activations' size from layer to layer, and a small bias."""
    channels = shape[axis]
    values = b.random.normal(0, (2 * channels / np.prod(shape)) ** 0.5, shape)
    scales = np.abs(values).max(tuple(set(range(len(shape))) - {axis}), keepdims=True) / 127
    weight = b.constant(np.round(values / scales).astype(np.int8), (scales.ravel(), 0), axis)
    units = np.float32(x.grid[0]) * scales.ravel().astype(np.float32)
    return [weight, b.constant((b.random.normal(0, 0.1, channels) / units).astype(np.int32), (units, 0))]


def conv(b: Builder, x: Tensor, channels: int, kernel: int, stride: int, depthwise: bool = False) -> Tensor:
    _, height, width, depth = x.shape
    options = {"strideH": stride, "strideW": stride, "fusedActivationFunction": RELU6}
    result = [1, height // stride, width // stride, channels], (6 / 255, -128)
    if depthwise:
        inputs = [x, *parameters(b, x, [1, kernel, kernel, depth], 3)]
        return b.op("DEPTHWISE_CONV_2D", inputs, *result, "DepthwiseConv2D", depthMultiplier=1, **options)
    inputs = [x, *parameters(b, x, [channels, kernel, kernel, depth], 0)]
    return b.op("CONV_2D", inputs, *result, "Conv2D", **options)


def classifier() -> bytes:
    """A narrow int8 MobileNetV1 that sorts a grey 96x96 picture into four classes."""
    b = Builder("int8")
    x = conv(b, b.input([1, 96, 96, 1], (1 / 128, 0)), 16, 3, 2)
    for width, stride in [(32, 1), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2)]:
        x = conv(b, conv(b, x, x.shape[3], 3, stride, depthwise=True), width, 1, 1)
    x = b.op("MEAN", [x, b.ints([1, 2])], [1, 128], x.grid, "Reducer")
    x = b.op("FULLY_CONNECTED", [x, *parameters(b, x, [4, 128], 0)], [1, 4], (1 / 32, 0), "FullyConnected")
    b.keep(b.op("SOFTMAX", [x], [1, 4], (1 / 256, -128), "Softmax", beta=1.0))
    b.main.tensors[b.main.inputs[0]].name, b.main.tensors[b.main.outputs[0]].name = "image", "scores"
    return b.to_bytes()


def main() -> None:
    model = classifier()
    (FOLDER / "classifier.tflite").write_bytes(model)
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 20)
    interpreter.set_input((np.arange(96 * 96) % 251 - 125).astype(np.int8).reshape(1, 96, 96, 1), 0)
    interpreter.invoke()
    print(interpreter.get_output(0))


if __name__ == "__main__":
    main()
