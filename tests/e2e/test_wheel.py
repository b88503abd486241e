"""edgetrain as a user installs it: from a wheel, away from the checkout."""

import json
import shutil
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from edgetrain.model.file import save_model
from tests.chips import ready_board, run
from tests.random_models import random_model

CHECKOUT = Path(__file__).parents[2]
PACKAGES = {
    "edgetrain": "edgetrain",
    "firmware_gen": "firmware_gen",
    "boards": "firmware_gen/boards",
}
UV = CHECKOUT / "scripts/uv.sh"
IMPORT_ALL = """
import importlib, pkgutil, sys, edgetrain, firmware_gen
for package in (edgetrain, firmware_gen):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        assert importlib.import_module(module.name).__file__.startswith(sys.prefix), module
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The programs of an environment with the wheel, which must hold every file."""
    tmp_path = tmp_path_factory.mktemp("wheel")
    source, environment = tmp_path / "source", tmp_path / "environment"
    shipped = set()
    for folder, place in PACKAGES.items():
        copy = source / folder
        shutil.copytree(CHECKOUT / folder, copy, ignore=shutil.ignore_patterns("__pycache__"))
        shipped |= {f"{place}/{p.relative_to(copy)}" for p in copy.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(CHECKOUT / name, source)
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, source)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if "-info/" not in name} == shipped

    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    run(UV, "pip", "install", "--python", python, "--no-deps", wheel)
    # Lends the dependencies. The editable install's hook does not come along, being a .pth itself.
    (site,) = environment.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return environment / "bin"


def test_every_module_and_board_comes_from_the_wheel(installed, tmp_path):
    ready_board("mps2-an386")
    run(installed / "python", "-c", IMPORT_ALL, cwd=tmp_path)
    save_model(random_model((64, 12, 10)), tmp_path / "m")
    verify = ("verify", "m", "digits", "--board", "mps2-an386", "--limit", 5, "--json")
    result = json.loads(run(installed / "edgetrain", *verify, cwd=tmp_path))
    assert (result["samples"], result["mismatches"]) == (5, 0)


@pytest.mark.parametrize("where", ["checkout", pytest.param("wheel", marks=pytest.mark.heavy)])
def test_the_demo(where, request, cli):
    ready_board("mps2-an386")
    if where == "wheel":  # which compiles the trainer anew
        result = json.loads(
            run(request.getfixturevalue("installed") / "edgetrain", "demo", "--json")
        )
    else:
        result = cli.json("demo")
    assert (result["board"], result["mismatches"]) == ("mps2-an386", 0)
    assert result["samples"] == result["test"]["samples"] > 400
    assert result["test"]["accuracy"] > 0.95
    assert result["flash_bytes"] <= 4096
    assert result["instructions"] > result["weights"]
