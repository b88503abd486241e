"""The commands as a user meets them, bad input included."""

import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgetrain.data.pictures.files import read_pictures, write_png
from edgetrain.data.pictures.paired import Noise
from edgetrain.model.file import load_model, save_model
from edgetrain.onn import reference
from tests import random_models
from tests.onn.networks import scenes

TRAIN = ("onn", "train", "in", "-o", "m", "--epochs", 2)
DENOISE = (*TRAIN, "--noise", "gaussian:0.1")


def save(folder, pictures):
    for n, pixels in enumerate(pictures):
        write_png(Path(folder, f"p{n}.png"), pixels)


@pytest.fixture(autouse=True)
def _pictures(cli):
    save("in", scenes(4))
    save("wanted", 255 - scenes(4))


def test_train_eval_predict_and_info_agree(cli):
    save("new", [scenes(1, 130, 101, seed=1)[0], scenes(1, 7, 9)[0]])
    trained = cli.json(*DENOISE, "--test", "new", "--contact-sheet", "sheet.png")
    assert trained["test"] == cli.json("eval", "m", "new") and trained["test"]["samples"] == 2
    assert cli.json("eval", "m", "new", "--noise", "gaussian:0.5") != trained["test"]
    info = cli.json("info", "m")
    assert (info["family"], info["ram_bytes"]) == ("onn", trained["ram_bytes"])
    assert "Self-ONN of order 7" in cli("info", "m") and "PSNR" in cli("eval", "m", "new")
    assert cli.json("predict", "m", "new", "-o", "out")["predictions"] == [
        "out/p0.png",
        "out/p1.png",
    ]
    model, listed = load_model("m"), cli.json("predict", "m", "new", "-o", "out")["outputs"]
    for source, output in zip(read_pictures("new"), read_pictures("out"), strict=True):
        expected = 255 * reference.forward(model.spec, model.arrays, source.load() / 255)
        np.testing.assert_allclose(output.load(), expected, atol=0.51)
        np.testing.assert_allclose(listed.pop(0), expected.ravel(), atol=1e-3)


def test_the_contact_sheet_shows_input_output_and_target(cli):
    cli(*TRAIN, "--targets", "wanted")
    cli("eval", "m", "in/p0.png", "--targets", "wanted/p0.png", "--contact-sheet", "sheet.png")
    cli("predict", "m", "in", "-o", "out")
    sheet = np.asarray(Image.open("sheet.png"))
    for n, folder in enumerate(("in", "out", "wanted")):
        cell = sheet[22:262:10, 6 + 246 * n :: 10, 0][:, :24]
        np.testing.assert_array_equal(cell, Image.open(f"{folder}/p0.png"))


def test_the_seed_decides_the_bytes(cli):
    files = []
    for seed in (1, 1, 2):
        cli(*DENOISE, "--seed", seed)
        files.append(Path("m").read_bytes())
    assert files[0] == files[1] != files[2]


def test_colour_jpegs_pair_with_grey_pngs(cli):
    Path("photos").mkdir()
    for n, pixels in enumerate(scenes(4, channels=3)):
        Image.fromarray(pixels).save(f"photos/p{n}.JPG")
    assert "colour to grey" in cli("onn", "train", "photos", *TRAIN[3:], "--targets", "wanted")
    cli("predict", "m", "in", "-o", "out")  # grey pictures suit a colour model
    cli(*DENOISE)
    assert "p0.JPG is in colour" in cli.error("predict", "m", "photos", "-o", "other")


def test_arrays_zips_and_own_test_parts(cli):
    np.savez("pairs.npz", inputs=scenes(8) / 255, targets=scenes(8)[..., 0])
    assert cli.json("onn", "train", "pairs.npz", *TRAIN[3:])["test"]["samples"] == 2
    save("set/training", scenes(2))
    save("set/testing", scenes(3, seed=1))
    shutil.make_archive("set", "zip", "set")
    trained = cli.json("onn", "train", "set.zip", *DENOISE[3:])
    assert trained["test"] == cli.json("eval", "m", "set") and trained["test"]["samples"] == 3


def test_deep_transparent_and_rotated_pictures():
    pixels = scenes(1, 5, 8)[0, :, :, 0]
    Path("odd").mkdir()
    Image.fromarray(pixels.astype(np.uint16) * 257).save("odd/deep.png")
    Image.fromarray(pixels).convert("RGBA").save("odd/clear.png")
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(pixels)).save("odd/turned.png", exif=exif)
    np.testing.assert_array_equal([p.load()[..., 0] for p in read_pictures("odd")], [pixels] * 3)


def test_noise_has_the_stated_level():
    grey = np.full((300, 300, 1), 128, np.uint8)
    speckled = Noise.parse("salt-pepper:0.4").added_to(grey)
    assert [np.mean(speckled == v) for v in (0, 255)] == pytest.approx([0.2, 0.2], abs=0.01)
    assert Noise.parse("gaussian:0.1").added_to(grey).std() == pytest.approx(25.5, rel=0.02)
    assert (speckled != Noise("salt-pepper", 0.4).added_to(grey, 0)).mean() > 0.4


def test_search_shows_its_ranking(cli):
    command = (
        "onn",
        "search",
        *TRAIN[2:],
        "--targets",
        "wanted",
        "--library",
        "0,2",
        "--windows",
        2,
    )
    assert "2 sine, sum, tanh" in cli(*command, "--heat-map", "map.png", "--top", 2)
    assert Image.open("map.png").format == "PNG"
    found = cli.json(*command, "--report", "page.html")
    page = Path("page.html").read_text()
    assert (
        "Operator sets by layer" in page
        and "The worst results" in page
        and "2 sine, sum, tanh" in page
    )
    assert all(layer[0]["loss"] > 0 < layer[0]["health"] for layer in found["ranking"])
    assert [layer[0]["set"] for layer in found["ranking"]] == [
        layer["sets"][0] for layer in found["layers"][:2]
    ]
    assert "1x1" in cli.error(*command, "--kernels", "3,1,3", code=2)


def test_the_preset_takes_other_sets(cli):
    layers = cli.json(*DENOISE, "--preset", "paper", "--sets", "2,0x8+2x4")["layers"]
    assert [layer["sets"] for layer in layers] == [[2] * 12, [0] * 8 + [2] * 4, [0]]


def claim_size(side):
    """A PNG whose header says that it is huge."""
    content = bytearray(Path("in/p0.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("wanted/p1.png").unlink(), "in/p1.png has no target"),
        (lambda: Path("in/p1.png").unlink(), "wanted/p1.png has no input"),
        (
            lambda: save("wanted", scenes(1, 24, 25)),
            "is 24x24 but its target wanted/p0.png is 25x24",
        ),
        (lambda: Path("in/p2.png").write_text("hello"), "in/p2.png is no readable PNG"),
        (lambda: Path("in/p2.png").write_bytes(claim_size(24)[:90]), "in/p2.png is no readable"),
        (lambda: Path("in/p2.png").write_bytes(claim_size(6000)), "in/p2.png is too large"),
        (lambda: Path("in/p2.png").write_bytes(claim_size(60_000)), "in/p2.png is too large"),
        (lambda: [save(f, scenes(1, 2, 9)) for f in ("in", "wanted")], "p0.png is 9x2, smaller"),
        (lambda: shutil.copy("in/p0.png", "in/p0.jpg"), "share a name"),
        (lambda: [path.unlink() for path in Path("in").iterdir()], "in holds no PNG"),
    ],
)
def test_bad_pictures(cli, spoil, message):
    spoil()
    assert message in cli.error(*TRAIN, "--targets", "wanted")
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": scenes(2)}, "no array 'images'"),
        ({"images": np.zeros(4)}, "has the shape (4,)"),
        ({"images": np.full((2, 8, 8), np.nan)}, "values outside"),
        ({"images": np.full((2, 8, 8), None)}, "no .npz file"),
    ],
)
def test_bad_arrays(cli, arrays, message):
    np.savez("bad.npz", **arrays)
    assert message in cli.error("onn", "train", "bad.npz", *DENOISE[3:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--noise speckle:1", "is no noise"),
        ("--targets wanted", "give one of them"),
        ("--sets 28", "numbered 0 to 27"),
        ("--sets 2,2 --order 3", "only the linear sets"),
        ("--sets 2x3,2 --hidden 4,4", "3 sets to 4 neurons"),
        ("--kernels 3,3 --hidden 4,4", "give 1, or 3"),
        ("--kernels 0", "1 to 31"),
        ("--resample down,none", "needs a later 'up'"),
        ("--hidden 0", "1 to 128"),
        ("--learning-rate nan", "above 0"),
        ("--runs 0", "give 1 to 100"),
        ("--size 5", "like 160x120"),
        ("--contact-sheet a.jpg", "end its name in .png"),
    ],
)
def test_wrong_usage(cli, options, message):
    assert message in cli.error(*DENOISE, *options.split(), code=2)


def test_results_never_replace_inputs(cli):
    cli(*DENOISE)
    before = Path("in/p0.png").read_bytes()
    assert "destroy an input" in cli.error("predict", "m", "in/p0.png", "-o", "in")
    assert "destroy an input" in cli.error("eval", "m", "in", "--contact-sheet", "in/p0.png")
    assert Path("in/p0.png").read_bytes() == before


def test_each_family_refuses_the_others_options(cli):
    cli(*DENOISE)
    assert "--label is for tables" in cli.error("eval", "m", "in", "--label", "y", code=2)
    save_model(random_models.random_model((4, 2), 1), "sparse")
    assert "for pictures" in cli.error("eval", "sparse", "digits", "--noise", "gaussian:1", code=2)


@pytest.mark.parametrize(
    "command", ["train --runs 3", "search --strategy gis --library 0,2,9 --sweeps 1 --runs 2"]
)
def test_workers_make_the_same_model(cli, command):
    np.savez("scenes.npz", images=scenes(6))
    how = "--noise gaussian:0.1 --hidden 2 --epochs 3"
    for jobs in (1, 2):
        cli("onn", *f"{command} scenes.npz {how} --jobs {jobs} -o {jobs}".split())
    assert Path("1").read_bytes() == Path("2").read_bytes()
