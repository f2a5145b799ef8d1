"""Times PyTorch Geometric's networks on one thread: in onnxruntime as exported and in buckets, and in aidge-rs.

    cargo build --release && python benches/graph_networks.py

Needs onnxruntime, onnxscript, torch and torch_geometric. Prints a Markdown table.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

# PyTorch Geometric 2.8 calls this on import, and PyTorch 2.16 no longer has it.
vars(torch.jit).setdefault("script", lambda definition: definition)

from torch_geometric import nn

NODES, EDGES, FEATURES, LAYERS, ROUNDS = 3000, 12000, 32, 2, 30
COLUMNS = ["Network", "onnxruntime", "In buckets", "Speed-up", "Peak memory", "In buckets", "`aidge-rs run`"]
NETWORKS = {
    "GCN": lambda: nn.GCNConv(FEATURES, FEATURES),
    "GraphSAGE, mean": lambda: nn.SAGEConv(FEATURES, FEATURES, aggr="mean"),
    "GraphSAGE, max": lambda: nn.SAGEConv(FEATURES, FEATURES, aggr="max"),
    "GIN": lambda: nn.GINConv(torch.nn.Linear(FEATURES, FEATURES)),
    "GAT, 4 heads": lambda: nn.GATConv(FEATURES, FEATURES // 4, heads=4),
    "EdgeConv": lambda: nn.EdgeConv(torch.nn.Linear(2 * FEATURES, FEATURES)),
}


class Network(torch.nn.Module):
    """Layers on one graph, in which a few nodes have most of the edges."""

    def __init__(self, layers: list[torch.nn.Module]) -> None:
        super().__init__()
        shares = np.arange(1, NODES + 1) ** -0.6
        edges = np.random.default_rng(0).choice(NODES, (2, EDGES), p=shares / shares.sum())
        self.layers = torch.nn.ModuleList(layers)
        self.register_buffer("edges", torch.tensor(edges))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            x = layer(x, self.edges).relu()
        return x


def summary(*command: str | Path) -> Any:
    return json.loads(subprocess.run([*command, "--json"], check=True, capture_output=True).stdout)


def milliseconds(paths: list[Path], features: torch.Tensor) -> list[float]:
    """The least CPU time of each model in onnxruntime, taking turns so that noise hits all alike."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    sessions, best = [onnxruntime.InferenceSession(path, options) for path in paths], [np.inf] * len(paths)
    for _ in range(ROUNDS):
        for number, session in enumerate(sessions):
            start = time.process_time()
            session.run(None, {"x": features.numpy()})
            best[number] = min(best[number], 1e3 * (time.process_time() - start))
    return best


def table_row(name: str, binary: Path, folder: Path) -> list[str]:
    network, features = Network([NETWORKS[name]() for _ in range(LAYERS)]), torch.randn(NODES, FEATURES)
    original, bucketed = folder / "original.onnx", folder / "bucketed.onnx"
    torch.onnx.export(network.eval(), (features,), original, input_names=["x"], verbose=False)
    rewrite = summary(binary, "apply", "bucket-by-degree", original, "-o", bucketed)
    peaks = [f"{rewrite[side]['peak_bytes'] / 2**20:.1f} MiB" for side in ("before", "after")]
    before, after = milliseconds([original, bucketed], features)
    fused = 1e3 * summary(binary, "run", original, "--threads=1", f"--repeat={ROUNDS}")["fastest_seconds"]
    return [name, f"{before:.1f} ms", f"{after:.1f} ms", f"{before / after:.1f}", *peaks, f"{fused:.1f} ms"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/aidge-rs"))
    binary = parser.parse_args().binary
    with tempfile.TemporaryDirectory() as scratch:
        rows = [table_row(name, binary, Path(scratch)) for name in NETWORKS]
    print("\n".join(f"| {' | '.join(row)} |" for row in [COLUMNS, ["---"] * len(COLUMNS), *rows]))


if __name__ == "__main__":
    main()
