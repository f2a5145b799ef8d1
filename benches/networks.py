"""Writes the networks that the benchmarks time, as ONNX files.

    python benches/networks.py vision FOLDER && python benches/compare.py FOLDER/*.onnx

`vision` is ten networks of torchvision and timm, with random weights. `language` is transformers and speech models
with their real weights from Hugging Face, each with its inputs in an .npz file of the same name.
Needs onnx, timm, torchvision and transformers.
"""

import argparse
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from torchvision import models

Arrays = dict[str, np.ndarray]

TOKENS = 128
PHONEMES = 100
SAMPLES_OF_SPEECH = 5 * 16_000
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def export(module: Any, example: torch.Tensor, path: Path) -> None:
    torch.onnx.export(module.eval(), (example,), path, input_names=["input"], opset_version=17, dynamo=False)


def write_vision(folder: Path) -> None:
    sides = {"inception_v3": 299, "deeplabv3": 320}
    networks = {
        "convnext_nano": timm.create_model("convnext_nano"),
        "deeplabv3": models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None),
        "densenet121": models.densenet121(),
        "efficientnet_b0": timm.create_model("efficientnet_b0"),
        "ghostnet": timm.create_model("ghostnet_100"),
        "inception_v3": timm.create_model("inception_v3"),
        "mnasnet": models.mnasnet1_0(),
        "regnet_y_800mf": models.regnet_y_800mf(),
        "resnet50": models.resnet50(),
        "resnext50": models.resnext50_32x4d(),
    }
    for name, network in networks.items():
        side = sides.get(name, 224)
        # Untrained statistics let the signal die out, and would time arithmetic on zeros.
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        with torch.no_grad():
            network.train()(torch.randn(4, 3, side, side))
        export(network, torch.randn(1, 3, side, side), folder / f"{name}.onnx")


def download(repository: str, file: str, inputs: Arrays, path: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, file), path)
    np.savez(path.with_suffix(".npz"), allow_pickle=False, **inputs)


def write_language(folder: Path) -> None:
    random = np.random.default_rng(0)
    ones = np.ones((1, TOKENS), np.int64)
    text = {
        "input_ids": random.integers(1000, 20_000, ones.shape),
        "attention_mask": ones,
        "token_type_ids": 0 * ones,
    }
    download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", text, folder / "minilm.onnx")
    download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", text, folder / "minilm_int8.onnx")

    # The first and last scale are those of noise. Without any, both runtimes speak for equally long.
    phonemes: Arrays = {
        "input": random.integers(1, 100, (1, PHONEMES)),
        "input_lengths": np.array([PHONEMES]),
        "scales": np.array([0, 1, 0], np.float32),
    }
    download("rhasspy/piper-voices", PIPER_VOICE, phonemes, folder / "piper.onnx")

    def load(name: str) -> Any:
        return transformers.AutoModel.from_pretrained(name, attn_implementation="eager")

    export(load("facebook/dinov2-small"), torch.randn(1, 3, 224, 224), folder / "dinov2.onnx")
    export(load("openai/whisper-tiny").encoder, torch.randn(1, 80, 3000), folder / "whisper_encoder.onnx")
    export(load("facebook/wav2vec2-base-960h"), torch.randn(1, SAMPLES_OF_SPEECH), folder / "wav2vec2.onnx")


def main() -> None:
    writers = {"vision": write_vision, "language": write_language}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=writers)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    writers[options.kind](options.folder)


if __name__ == "__main__":
    main()
