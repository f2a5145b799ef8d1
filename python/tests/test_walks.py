"""Runs the pages in docs/walks, block by block.

In a `console` block, each command must print the lines under it, where `...` stands for any text. It must fail if they
show an error, and succeed otherwise. A `text` block is what the `python` block before it prints.
"""

import contextlib
import io
import re
import shlex
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

ROOT = Path(__file__).resolve().parents[2]
ARM_TOOLS = ["cmake", "arm-none-eabi-gcc", "qemu-system-arm"]
NEEDS = {"make": ["make", "cc"], "cmake": ARM_TOOLS, "qemu-system-arm": ARM_TOOLS}


class Walk:
    def __init__(self, name, has_the_page_s_model=True):
        page = (ROOT / "docs" / "walks" / f"{name}.md").read_text(encoding="utf-8")
        self.blocks = re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
        self.has_the_page_s_model = has_the_page_s_model
        self.names = {}
        self.missing = set()

    def follow(self):
        printed = ""
        for language, block in self.blocks:
            if language == "python":
                with contextlib.redirect_stdout(io.StringIO()) as output:
                    exec(block, self.names)  # noqa: S102
                printed = output.getvalue()
            elif language == "text":
                assert printed == block
            elif language == "console":
                for session in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                    self.call(*session.splitlines())
            else:
                assert language == "c", f"nothing runs a block of `{language}`"

    def call(self, command, *shown):
        program, *arguments = (word.replace("$PWD", Path.cwd().as_posix()) for word in shlex.split(command))
        missing = {tool for tool in NEEDS.get(program, []) if not shutil.which(tool)}
        if program in NEEDS and sys.platform == "win32":
            missing.add("a POSIX shell")
        if missing:
            self.missing |= missing
            return
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
            check=False,
        )
        assert (done.returncode != 0) == any(line.startswith("error:") for line in shown), done.stdout
        if self.has_the_page_s_model:
            for line in shown:
                pattern = ".*".join(map(re.escape, line.split("...")))
                assert re.search(f"^{pattern}$", done.stdout, re.MULTILINE), f"no `{line}` in:\n{done.stdout}"

    def skip_if_incomplete(self):
        if self.missing:
            pytest.skip(f"the rest passed, but some commands need {', '.join(sorted(self.missing))}")


def in_onnxruntime(model, array):
    session = onnxruntime.InferenceSession(model)
    return session.run(None, {session.get_inputs()[0].name: array})[0]


def left_edge_of_png(path, columns):
    """The first columns of an 8-bit RGB picture. No filter of PNG looks to the right."""
    data, at, parts = Path(path).read_bytes(), 8, []
    while at < len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IDAT":
            parts.append(data[at + 8 : at + 8 + length])
        at += length + 12
    width, height = struct.unpack_from(">II", data, 16)
    lines = np.frombuffer(zlib.decompress(b"".join(parts)), np.uint8).reshape(height, 1 + 3 * width)
    rows = [[0] * (3 + 3 * columns)]
    for kind, *line in lines[:, : 1 + 3 * columns].tolist():
        row = [0, 0, 0]
        for byte, up, corner in zip(line, rows[-1][3:], rows[-1]):
            left = row[-3]
            nearest = min((abs(left + up - corner - it), n, it) for n, it in enumerate([left, up, corner]))[2]
            row.append((byte + [0, left, up, (left + up) // 2, nearest][kind]) % 256)
        rows.append(row)
    return np.array(rows)[1:, 3:].reshape(height, columns, 3)


@pytest.mark.parametrize("source", ["sample", "torch"])
def test_a_model_reaches_a_cortex_m(source):
    walk = Walk("cortex-m", has_the_page_s_model=source == "sample")
    if source == "torch":
        pytest.importorskip("torch")
        pytest.importorskip("onnxscript")
    else:
        assert "torch.onnx.export" in walk.blocks.pop(0)[1]
        shutil.copy("models/mobilenet.onnx", "net.onnx")
    shutil.copytree(ROOT / "examples" / "firmware", "examples/firmware")
    walk.follow()

    image = np.load("samples.npy")[:1]
    exact, quantized = (in_onnxruntime(model, image) for model in ("net.onnx", "net.int8.onnx"))
    assert np.linalg.norm(quantized - exact) < 0.2 * np.linalg.norm(exact)
    header = Path("firmware/model.h").read_text(encoding="utf-8")
    assert re.search(r"MODEL_INPUT_ZERO_POINT \(?-128\b", header)
    walk.skip_if_incomplete()


def test_a_tflite_file_takes_less_ram():
    walk = Walk("tflite")
    walk.follow()

    from_tflite_micro = [[-84, -54, -72, -46]]  # models/generate_tflite.py prints them.
    assert np.load("before.npy").tolist() == np.load("after.npy").tolist() == from_tflite_micro
    scores = in_onnxruntime("classifier.onnx", np.load("image.npy"))
    np.testing.assert_allclose(scores, from_tflite_micro, atol=4)
    walk.skip_if_incomplete()


def test_a_photo_and_a_volume_run_in_a_budget():
    walk = Walk("large-images")
    walk.follow()

    # A strip of the full height crosses every band.
    strip = in_onnxruntime("models/photo_upscaler.onnx", walk.names["photo"][..., :32])
    expected = 255 * strip[0, :, :, :16].clip(0, 1).transpose(1, 2, 0)
    np.testing.assert_allclose(left_edge_of_png("large.png", 16), expected, atol=0.51)
    smooth = in_onnxruntime(walk.names["smoother"].SerializeToString(), np.load("scan.npy"))
    assert np.abs(np.load("smooth.npy") - smooth).max() < 1e-5


def test_an_audio_model_becomes_a_stream():
    walk = Walk("audio-stream")
    walk.follow()

    assert walk.names["offline"].std() > 0.1
    np.testing.assert_allclose(walk.names["streamed"], walk.names["offline"], atol=1e-4)
    walk.skip_if_incomplete()
