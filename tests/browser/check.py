"""Opens the pages of `inspect --html` in Chromium, and checks what it shows.

    python3 tests/browser/check.py [BINARY]

Needs `chromium` on the PATH, or a browser of that family in $CHROMIUM.
"""

import html
import json
import os
import re
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BINARY = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "target/release/aidge-rs").resolve()
HOSTILE = "\"'></title></style></svg><img src=x onerror=document.title='run'><script>&lt;"
PARTS = ["Memory over time", "Regions and bands", "Arena", "Layers", "Model"]
MOST_PAGE_BYTES = 1_000_000


def call(*arguments: str | Path) -> None:
    subprocess.run([BINARY, *arguments], check=True, stdout=subprocess.DEVNULL)


def expect(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"not so: {claim}")


def shown(folder: Path, *models: Path, width: int = 1100) -> dict[str, Any]:
    """What probe.js finds on the page about `models`, once the checks for every page have passed."""
    page = folder / "page.html"
    call("inspect", *models, "--html", page)
    expect(page.stat().st_size <= MOST_PAGE_BYTES, f"a page of {page.stat().st_size} bytes is small")
    with page.open("a", encoding="utf-8") as file:
        file.write(f"<script>{(HERE / 'probe.js').read_text()}</script>")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", f"--user-data-dir={folder / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [os.environ.get("CHROMIUM", "chromium"), *flags, f"--window-size={width},900", "--dump-dom"]
    dom = subprocess.run([*command, page.as_uri()], check=True, capture_output=True, timeout=300).stdout
    found: dict[str, Any] = json.loads(html.unescape(re.findall('data-found="(.*?)"', dom.decode())[0]))
    expect(not found["active"], f"the page has no scripts or links: {found['active']}")
    expect(not found["scrollsSideways"], "the page is no wider than the window")
    expect(not found["overflowing"], f"the figures fit their cards: {found['overflowing']}")
    expect(not found["clipped"], f"all labels are inside their charts: {found['clipped']}")
    expect(not found["overlapping"], f"no labels overlap: {found['overlapping']}")
    return found


def fitted_sample(folder: Path, name: str, width: int) -> None:
    original, fitted = ROOT / "models" / f"{name}.onnx", folder / "fitted.onnx"
    call("fit", "--memory=min", "--no-verify", original, "-o", fitted)
    found = shown(folder, original, fitted, width=width)
    expect(found["headings"] == PARTS, "the page has all its parts")
    (before, after), (peak_before, peak_after) = found["curveHeights"], found["peaks"]
    expect(abs(after / before - peak_after / peak_before) < 0.01, "the curves are as high as the peaks")
    expect(peak_after < peak_before / 2, "the second curve is the fitted model's")
    expect(len(found["marks"]) == 4 and min(found["marks"]) > 0, f"four charts are drawn: {found['marks']}")


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag: int, value: int | str | bytes) -> bytes:
    """One field of a protocol buffer."""
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(tag << 3 | 2) + varint(len(data)) + data


def chain(path: Path, names: list[str]) -> Path:
    """Writes a model that takes one tensor of `names` to the next with a Softmax."""
    kind = field(2, field(1, field(1, 1) + field(2, field(1, field(1, 64)))))
    nodes = (field(1, field(1, a) + field(2, b) + field(4, "Softmax")) for a, b in pairwise(names))
    graph = b"".join(nodes) + field(11, field(1, names[0]) + kind) + field(12, field(1, names[-1]) + kind)
    path.write_bytes(field(1, 8) + field(7, graph) + field(8, field(2, 17)))
    return path


def hostile_names(folder: Path) -> None:
    found = shown(folder, chain(folder / "&lt;'.onnx", [f"{HOSTILE}/band{k}" for k in range(4)]))
    expect(found["title"] == "&lt;'.onnx", "the file's name stays text")
    expect(f"{HOSTILE}/band1" in found["names"], "a node's name stays text")


def many_nodes(folder: Path) -> None:
    found = shown(folder, chain(folder / "long.onnx", [f"layer{k // 4}/band{k % 4}" for k in range(100_001)]))
    expect("100,000" in found["figures"], "all nodes are counted")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fitted_sample(folder, "mobilenet", width=1100)
        fitted_sample(folder, "unet", width=500)
        hostile_names(folder)
        many_nodes(folder)
    print("The pages look right in Chromium")


if __name__ == "__main__":
    main()
