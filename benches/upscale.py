#!/usr/bin/env python3
"""Upscale a photo three ways, from file to file: in bands, whole in onnxruntime, and there in overlapping tiles.

Each way is a process of its own, and its time includes decoding and encoding. The error is against the whole image.
Needs GNU time, numpy, onnxruntime, pillow and a release build.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime as ort
from compare import print_row, process_cost
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]


def upscaled(session: ort.InferenceSession, pixels: Pixels) -> Pixels:
    image = pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255
    result = session.run(None, {session.get_inputs()[0].name: image})[0][0]
    result *= 255
    return np.rint(result.clip(0, 255, out=result), out=result).astype(np.uint8).transpose(1, 2, 0)


def in_tiles(session: ort.InferenceSession, pixels: Pixels, side: int, overlap: int) -> Pixels:
    """As Real-ESRGAN does: each tile is run with a margin, which is then cut off."""
    height, width, _ = pixels.shape
    scale = len(upscaled(session, pixels[:8, :8])) // 8
    result = np.empty((height * scale, width * scale, 3), np.uint8)
    for top in range(0, height, side):
        for left in range(0, width, side):
            above, before = min(top, overlap), min(left, overlap)
            tile = pixels[top - above : top + side + overlap, left - before : left + side + overlap]
            kept = upscaled(session, tile)[above * scale :, before * scale :][: side * scale, : side * scale]
            result[top * scale : (top + side) * scale, left * scale : (left + side) * scale] = kept
    return result


def run_onnxruntime(options: argparse.Namespace) -> None:
    settings = ort.SessionOptions()
    settings.intra_op_num_threads = options.threads
    session = ort.InferenceSession(options.model, settings)
    pixels = np.asarray(Image.open(options.photo).convert("RGB"))
    result = (
        in_tiles(session, pixels, options.tile, options.overlap)
        if options.tile
        else upscaled(session, pixels)
    )
    Image.fromarray(result).save(options.only_write)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("photo")
    parser.add_argument("--memory", default="64MiB")
    parser.add_argument("--tile", type=int, default=256)
    parser.add_argument("--overlap", type=int, default=10)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--binary", default=str(Path(__file__).parents[1] / "target/release/aidge-rs"))
    parser.add_argument("--only-write", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only_write:
        run_onnxruntime(options)
        return

    threads = f"--threads={options.threads}"
    peer = [sys.executable, __file__, options.model, options.photo, threads, f"--overlap={options.overlap}"]
    ours = [options.binary, "run", options.model, "--input", options.photo, threads]
    ways = {
        "onnxruntime, whole": [*peer, "--tile=0", "--only-write"],
        f"onnxruntime, tiles of {options.tile}": [*peer, f"--tile={options.tile}", "--only-write"],
        f"`aidge-rs run --memory {options.memory}`": [*ours, f"--memory={options.memory}", "-o"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        # Plain TIFF files, so that no way is timed on its compression.
        files = [f"{scratch}/{number}.tiff" for number in range(len(ways))]
        costs = [process_cost([*command, file]) for command, file in zip(ways.values(), files)]
        whole = np.asarray(Image.open(files[0]), np.int16)
        print_row(["Way", "Seconds", "Resident MiB", "Largest error, of 255"])
        print_row(["---", "---:", "---:", "---:"])
        for way, (seconds, mebibytes), file in zip(ways, costs, files):
            error = np.abs(np.asarray(Image.open(file)) - whole).max()
            print_row([way, f"{seconds:.2f}", f"{mebibytes:,}", str(error)])


if __name__ == "__main__":
    main()
