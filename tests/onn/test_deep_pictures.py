"""Pictures as cameras and microscopes save them, and signals."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgetrain.data.pictures.files import read_pictures
from edgetrain.model.file import load_model
from tests.onn.networks import scenes

SMALL = ("-o", "m", "--epochs", 40, "--hidden", "4,4")
CLEAN = scenes(4)[..., 0] / 255
NOISY = CLEAN + np.random.default_rng(0).normal(0, 0.06, CLEAN.shape)


def save(folder, shades, white, suffix="png"):
    Path(folder).mkdir()
    for n, picture in enumerate(np.rint(shades.clip(0, 1) * white)):
        Image.fromarray(picture.astype("u1" if white == 255 else "u2")).save(
            f"{folder}/{n}.{suffix}"
        )


def snr(cli, *arguments):
    return cli.json("onn", "train", *arguments, *SMALL)["test"]["snr_db"]


@pytest.fixture
def in_bytes(cli):
    save("noisy8", NOISY, 255)
    save("clean8", CLEAN, 255)
    found = snr(cli, "noisy8", "--targets", "clean8")
    assert found > 8
    return pytest.approx(found, abs=0.5)


def test_ten_bits_train_as_eight_do_and_the_model_keeps_its_white(cli, in_bytes):
    save("noisy", NOISY, 1023)
    save("clean", CLEAN, 1023)
    assert snr(cli, "noisy", "--targets", "clean") == in_bytes
    assert "White is taken to be 1023" in cli.stderr
    assert load_model("m").spec.input_span == (0, 1023)
    save("dark", np.full((1, 24, 24), 0.24), 1023)  # by itself it would pass for 8 bits
    cli("predict", "m", "dark", "-o", "out")
    assert np.asarray(Image.open("out/0.png")).mean() == pytest.approx(245, abs=50)


def test_white_can_be_given(cli):
    save("deep", CLEAN, 700)
    snr(cli, "deep", "--noise", "gaussian:0.1", "--white", 700)
    assert load_model("m").spec.output_span == (0, 700)
    save("bytes", CLEAN, 255)
    assert "8 bits" in cli.error(
        "onn", "train", "bytes", "--targets", "bytes", "--white", 9, *SMALL, code=2
    )


def test_floats_a_little_past_one_stay_floats(cli, in_bytes):
    noisy = NOISY.copy()
    noisy[:, 0, 0] = 1.13
    np.savez("floats.npz", inputs=noisy.astype("f2"), targets=CLEAN.astype("f2"))
    assert snr(cli, "floats.npz") == in_bytes
    assert "is held to 0 to 1" in cli.stderr


@pytest.mark.parametrize(("suffix", "white"), [("tif", 65535), ("tiff", 4095), ("bmp", 255)])
def test_other_formats(cli, suffix, white):
    save("in", CLEAN, white, suffix)
    found = [picture.load()[..., 0] for picture in read_pictures("in")]
    np.testing.assert_allclose(found, 255 * CLEAN, atol=0.04)
    assert snr(cli, "in", "--noise", "gaussian:0.1") > 6


def test_each_page_of_a_stack_is_a_picture(tmp_path):
    first, *rest = (Image.fromarray(page) for page in scenes(3)[..., 0])
    first.save(tmp_path / "stack.tif", save_all=True, append_images=rest)
    for source in (tmp_path, tmp_path / "stack.tif"):
        pictures = read_pictures(source)
        assert [each.name for each in pictures] == ["stack-0001", "stack-0002", "stack-0003"]
        np.testing.assert_array_equal([each.load() for each in pictures], scenes(3))


def colour_png(words):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", *words.shape[1::-1], 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in words))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + rows) + chunk(b"IEND")


def colour_tiff(words, deflated=False):
    strip = words.astype("<u2").tobytes()
    strip, method = (zlib.compress(strip), 8) if deflated else (strip, 1)
    height, width, _ = words.shape
    tags = {256: width, 257: height, 258: 16, 259: method, 262: 2, 273: 122, 277: 3, 278: height}
    entries = (struct.pack("<HHII", tag, 4, 1, v) for tag, v in (tags | {279: len(strip)}).items())
    return b"II*\0" + struct.pack("<IH", 8, 9) + b"".join(entries) + bytes(4) + strip


@pytest.mark.parametrize(
    "encode", [colour_png, colour_tiff, lambda words: colour_tiff(words, True)]
)
def test_deep_colour_keeps_its_low_bits(tmp_path, encode):
    words = np.random.default_rng(0).integers(0, 1024, (5, 7, 3))
    (tmp_path / "picture").write_bytes(encode(words))
    (picture,) = read_pictures(tmp_path / "picture")
    np.testing.assert_allclose(picture.load(), words * 255 / 1023, rtol=1e-6)


def test_signals_get_kernels_of_one_row_and_keep_their_units(cli):
    rng = np.random.default_rng(0)
    clean = 50 + 3 * np.sin(np.arange(128) * rng.uniform(0.1, 0.2, (12, 1)))
    noisy = clean + rng.normal(0, 0.6, clean.shape)
    np.savez("signals.npz", inputs=noisy, targets=clean)
    snr(cli, "signals.npz")
    assert load_model("m").arrays["layer1.weight"].shape[3:] == (1, 9)
    cli("predict", "m", "signals.npz", "-o", "out")
    assert np.std(np.loadtxt("out/signals.csv", delimiter=",") - clean) < 0.4
