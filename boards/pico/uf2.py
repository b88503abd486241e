"""Packs a flash image for a Pico's USB drive: python3 uf2.py IN.bin OUT.uf2 [rp2040|rp2350]"""

import struct
import sys
from pathlib import Path

MAGIC_START, MAGIC_END = (0x0A324655, 0x9E5D5157), 0x0AB16F30
HAS_FAMILY, FAMILIES = 0x2000, {"rp2040": 0xE48BFF56, "rp2350": 0xE48BFF59}
FLASH, PAGE = 0x10000000, 256


def pack(image: bytes, chip: str = "rp2040") -> bytes:
    pages = [image[start : start + PAGE] for start in range(0, len(image), PAGE)]
    return b"".join(
        struct.pack("<4I", *MAGIC_START, HAS_FAMILY, FLASH + n * PAGE)
        + struct.pack("<4I476sI", PAGE, n, len(pages), FAMILIES[chip], page, MAGIC_END)
        for n, page in enumerate(pages)
    )


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(pack(Path(sys.argv[1]).read_bytes(), *sys.argv[3:]))
