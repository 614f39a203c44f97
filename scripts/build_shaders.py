"""Compile the demos' GLSL, and record the hash of each source and of its SPIR-V. A test checks the record."""

import hashlib
import json
from pathlib import Path

from vkemu.tools.glsl import compile_glsl

FOLDER = Path(__file__).resolve().parents[1] / "vkemu" / "shaders"
RECORD = FOLDER / "hashes.json"


def sources() -> list[Path]:
    return sorted(path for path in FOLDER.iterdir() if path.suffix in (".vert", ".frag"))


def hashes() -> dict[str, str]:
    def digest(source: Path) -> str:
        return hashlib.sha256(source.read_text("utf-8").encode() + Path(f"{source}.spv").read_bytes()).hexdigest()

    return {source.name: digest(source) for source in sources()}


if __name__ == "__main__":
    for source in sources():
        Path(f"{source}.spv").write_bytes(compile_glsl(source))
    RECORD.write_text(json.dumps(hashes(), indent=2) + "\n")
