"""The README's walk-throughs and the denoising example reach a verified board."""

import pytest

from tests.walk_throughs import ROOT, WALK_THROUGHS, blocks, follow, run_block


@pytest.mark.parametrize("title", WALK_THROUGHS)
def test_a_walk_through(cli, title):
    follow(title, cli.json)


def test_no_walk_through_is_left_out():
    assert len(blocks((ROOT / "README.md").read_text(), "sh")) == len(WALK_THROUGHS)


@pytest.mark.heavy
def test_denoise(cli):
    folder = ROOT / "examples/denoise"
    results = run_block(blocks((folder / "README.md").read_text(), "sh")[0], cli.json, folder)
    assert results["onn"]["test"]["psnr_db"] > 25
    assert results["onn"]["ram_bytes"] <= 32 * 1024
    assert (results["verify"]["samples"], results["verify"]["mismatches"]) == (2, 0)
