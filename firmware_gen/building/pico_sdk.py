"""Building with Raspberry Pi's pico-sdk, which brings the start-up code and USB."""

from firmware_gen.board import Build
from firmware_gen.needs import USUAL_SDK
from firmware_gen.text import render


def build_files(
    build: Build, flags: list[str], sources: list[str], others: list[str]
) -> dict[str, str]:
    flags = [flag for flag in flags if not flag.startswith("-std=")]  # the SDK's headers are C11
    values = {"build": build, "flags": flags, "sources": sources, "others": others}
    return {
        "Makefile": render("pico_sdk.make", usual_sdk=USUAL_SDK, **values),
        "CMakeLists.txt": render("pico_sdk.cmake", **values),
    }
