from pathlib import Path

import pytest

from firmware_gen.text import PACKAGE
from tests.chips import run


@pytest.fixture(scope="session")
def frame_driver(tmp_path_factory):
    program, runtime = tmp_path_factory.mktemp("frames") / "driver", PACKAGE / "runtime"
    sources = (
        Path(__file__).with_name("frame_driver.c"),
        runtime / "et_frame.c",
        runtime / "et_send.c",
    )
    checks = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Wall", "-Werror")
    run("cc", "-std=c99", *checks, f"-I{runtime}", *sources, "-o", program)
    return program
