"""Fuzzes the C frame parser and link under ASan and UBSan. Needs clang and libclang-rt-dev.

python -m benchmarks.fuzz_frames [SECONDS]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from edgetrain.bridge.frames import Frame, encode

ROOT = Path(__file__).parents[1]


def main(seconds: str = "600") -> None:
    runtime, app = ROOT / "firmware_gen/runtime", ROOT / "firmware_gen/app"
    with tempfile.TemporaryDirectory() as folder:
        fuzzer, corpus = Path(folder, "fuzzer"), Path(folder, "corpus")
        corpus.mkdir()
        for size in (0, 9, 72):  # mutation alone would not find a right CRC
            (corpus / str(size)).write_bytes(encode(Frame(b"P", 1, bytes(range(size)))))
        sanitizers = ("-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all")
        sources = (ROOT / "tests/bridge/frame_fuzzer.c", runtime / "et_frame.c")
        flags = ("-O1", "-g", f"-I{runtime}", f"-I{app}", "-o", fuzzer)
        subprocess.run(["clang", *sanitizers, *flags, *sources], check=True)
        limits = (f"-max_total_time={seconds}", "-max_len=1024", "-seed=1")
        subprocess.run([fuzzer, corpus, *limits], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
