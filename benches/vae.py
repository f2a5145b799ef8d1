#!/usr/bin/env python3
"""Decode a picture with the full-width decoder of diffusers' AutoencoderKL, in a budget and in diffusers' own tiles.

The weights are random. Each way is a process of its own. The error is against diffusers on the whole picture, so it
is taken at a size where that still runs. Needs GNU time, diffusers, onnx, torch and a release build.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from compare import difference, print_row, process_cost
from diffusers import AutoencoderKL

PIXELS_PER_LATENT = 8


def stable_diffusion_vae() -> Any:
    torch.manual_seed(0)
    return AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
        sample_size=512,
    ).eval()


def export_decoder(path: Path) -> None:
    vae = stable_diffusion_vae()
    decoder = torch.nn.Sequential(vae.post_quant_conv, vae.decoder)
    open_sizes = {"latents": {2: "height", 3: "width"}}
    example = (torch.randn(1, 4, 8, 8),)
    torch.onnx.export(
        decoder, example, path, input_names=["latents"], dynamic_axes=open_sizes, opset_version=17, dynamo=False
    )


def decode_in_diffusers(latents: str, tiled: bool, output: str) -> None:
    vae = stable_diffusion_vae()
    if tiled:
        vae.enable_tiling()
    with torch.no_grad():
        np.save(output, vae.decode(torch.from_numpy(np.load(latents))).sample.numpy())


def measure(options: argparse.Namespace, folder: Path) -> None:
    model, latents, picture = folder / "decoder.onnx", folder / "latents.npy", folder / "picture.npy"
    export_decoder(model)
    peer = [sys.executable, __file__, f"--only-decode={latents}"]
    ours = [options.binary, "run", str(model), f"--input={latents}"]
    spilling = ["--memory", options.memory, "--spill"]
    in_budget = {f"`aidge-rs run {' '.join(spilling)} DIR`": [*ours, *spilling, str(folder)]}
    in_diffusers = {"diffusers, whole": peer, "diffusers, `enable_tiling`": [*peer, "--tiled"]}

    print_row(["Side", "Way", "Seconds", "Resident MiB", "Largest error, of the range"])
    print_row(["---:", "---", "---:", "---:", "---:"])
    for side, ways in [(options.small_side, in_diffusers | in_budget), (options.side, in_budget)]:
        shape = (1, 4, side // PIXELS_PER_LATENT, side // PIXELS_PER_LATENT)
        np.save(latents, np.random.default_rng(0).standard_normal(shape, np.float32))
        whole = None
        for way, command in ways.items():
            seconds, mebibytes = process_cost([*command, f"--output={picture}"])
            error = "" if whole is None else f"{difference(whole, np.load(picture)):.0e}"
            if command is peer:
                whole = np.load(picture)
            print_row([str(side), way, f"{seconds:.0f}", f"{mebibytes:,}", error])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=2048, help="of the picture, in pixels")
    parser.add_argument("--small-side", type=int, default=768, help="at which diffusers runs too")
    parser.add_argument("--memory", default="1GiB")
    parser.add_argument("--binary", default=str(Path(__file__).parents[1] / "target/release/aidge-rs"))
    parser.add_argument("--only-decode", help=argparse.SUPPRESS)
    parser.add_argument("--tiled", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--output", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only_decode:
        decode_in_diffusers(options.only_decode, options.tiled, options.output)
        return
    with tempfile.TemporaryDirectory() as folder:
        measure(options, Path(folder))


if __name__ == "__main__":
    main()
