"""Counts the nodes that `simplify`, onnxslim and onnxsim leave of PyTorch exports, and times them.

    cargo build --release && python benches/simplify.py [MODEL.onnx]...

Needs onnxruntime, onnxscript, onnxsim, onnxslim, timm and torchvision. Prints a Markdown table.
"""

import argparse
import resource
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxsim
import onnxslim

SIDE, TOLERANCE = 224, 1e-4

Tool = Callable[[Path, Path], Any]


def networks() -> dict[str, Callable[[], Any]]:
    import timm
    from torchvision import models

    return {
        "densenet": partial(models.DenseNet, 16, (3, 6, 6, 4), 32),
        "lraspp": partial(models.segmentation.lraspp_mobilenet_v3_large, weights_backbone=None),
        "convnext": partial(timm.create_model, "convnext_atto"),
        "efficientnet": partial(timm.create_model, "tf_efficientnet_b0"),
        "mobilevit": partial(timm.create_model, "mobilevit_xxs"),
        "swin": partial(models.SwinTransformer, [4, 4], 48, [2, 2], [3, 6], [7, 7]),
        "vit": partial(timm.create_model, "vit_tiny_patch16_224", depth=4),
    }


def export(network: Callable[[], Any], path: Path, dynamo: bool) -> None:
    """With an open batch, and with weights that differ, so that no exporter stores two of them as one."""
    import torch

    torch.manual_seed(0)
    module = network().eval()
    for tensor in module.state_dict().values():
        if tensor.is_floating_point() and tensor.dim() == 1:
            tensor.add_(torch.rand_like(tensor) / 10)
    batch = {"dynamic_shapes": ({0: "batch"},)} if dynamo else {"dynamic_axes": {"image": {0: "batch"}}}
    settings = {"input_names": ["image"], "opset_version": 18, "external_data": False, "verbose": False}
    torch.onnx.export(module, (torch.randn(2, 3, SIDE, SIDE),), path, dynamo=dynamo, **settings, **batch)


def exports(folder: Path) -> Iterator[Path]:
    """Each network from both exporters. What is in `folder` already is kept."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, network in networks().items():
        for exporter in ("torchscript", "dynamo"):
            path = folder / f"{name}-{exporter}.onnx"
            if not path.exists():
                export(network, path, exporter == "dynamo")
            yield path


def ours(binary: Path, flags: list[str], source: Path, target: Path) -> None:
    subprocess.run([binary, "simplify", *flags, source, "-o", target], check=True, capture_output=True)


def cpu_seconds() -> float:
    """Of this process and its children, over all threads."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def results(path: Path) -> list[Any]:
    """The outputs from onnxruntime for seeded inputs, with 3 for an open batch and SIDE for other open sizes."""
    options, random = onnxruntime.SessionOptions(), np.random.default_rng(0)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session, feed = onnxruntime.InferenceSession(path, options), {}
    for given in session.get_inputs():
        shape = [size if isinstance(size, int) else SIDE if k else 3 for k, size in enumerate(given.shape)]
        feed[given.name] = random.standard_normal(shape, np.float32)
    return list(session.run(None, feed))


def agree(expected: list[Any], found: list[Any]) -> bool:
    pairs = zip(expected, found, strict=True)
    return all(a.shape == b.shape and np.abs(a - b).max() <= TOLERANCE * np.abs(a).max() for a, b in pairs)


def nodes(path: Path) -> int:
    return len(onnx.load(path).graph.node)


def cell(tool: Tool, source: Path, target: Path, expected: list[Any]) -> str:
    start = cpu_seconds()
    tool(source, target)
    seconds = cpu_seconds() - start
    return f"{nodes(target)} in {seconds:.2f} s{'' if agree(expected, results(target)) else ', wrong'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", type=Path, help="float32 models, in place of the exports")
    parser.add_argument("--binary", type=Path, default=Path("target/release/aidge-rs"))
    parser.add_argument("--exports", type=Path, default=Path("target/exports"), help="where to keep them")
    arguments = parser.parse_args()
    tools: dict[str, Tool] = {
        "`simplify --no-verify`": partial(ours, arguments.binary, ["--no-verify"]),
        "`simplify`": partial(ours, arguments.binary, []),
        "onnxslim": lambda source, target: onnx.save(onnxslim.slim(onnx.load(source)), target),
        "onnxsim": lambda source, target: onnx.save(onnxsim.simplify(onnx.load(source))[0], target),
    }
    models = arguments.models or list(exports(arguments.exports))
    print(f"| Model | Nodes | {' | '.join(tools)} |\n|---|{'--:|' * (1 + len(tools))}")
    with tempfile.TemporaryDirectory() as folder:
        for path in models:
            expected = results(path)
            cells = [cell(tool, path, Path(folder, "result.onnx"), expected) for tool in tools.values()]
            print(f"| {path.stem} | {nodes(path)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
