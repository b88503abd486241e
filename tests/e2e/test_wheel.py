"""edgetrain as a user installs it: from a wheel or a git URL, away from the checkout."""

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
from tests.walk_throughs import WALK_THROUGHS, follow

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


def copy_source(source):
    """Returns the files that an installation must have."""
    shipped = set()
    for folder, place in PACKAGES.items():
        copy = source / folder
        shutil.copytree(CHECKOUT / folder, copy, ignore=shutil.ignore_patterns("__pycache__"))
        shipped |= {f"{place}/{p.relative_to(copy)}" for p in copy.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    return shipped


def make_wheel(tmp_path):
    shipped = copy_source(source := tmp_path / "source")
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, source)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if "-info/" not in name} == shipped
    return wheel


def make_git_url(tmp_path):
    copy_source(source := tmp_path / "source")
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (("init",), ("add", "."), ("commit", "-m", "The source")):
        run(*git, *step)
    return f"git+{source.as_uri()}"


def install(tmp_path, *arguments):
    venv.create(environment := tmp_path / "environment", symlinks=True)
    run(UV, "pip", "install", "--python", environment / "bin/python", *arguments)
    return environment


@pytest.fixture(scope="module", params=[make_wheel, make_git_url], ids=["wheel", "git"])
def installed(request, tmp_path_factory):
    """The programs of an environment that has only what the package asks for."""
    tmp_path = tmp_path_factory.mktemp("installed")
    environment = install(tmp_path, request.param(tmp_path))
    shutil.rmtree(tmp_path / "source", ignore_errors=True)
    return environment / "bin"


def test_every_module_and_board_comes_from_the_wheel(tmp_path):
    ready_board("mps2-an386")
    environment = install(tmp_path, "--no-deps", make_wheel(tmp_path))
    # Lends the dependencies. The editable install's hook does not come along, being a .pth itself.
    (site,) = environment.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    installed = environment / "bin"
    run(installed / "python", "-c", IMPORT_ALL, cwd=tmp_path)
    save_model(random_model((64, 12, 10)), tmp_path / "m")
    verify = ("verify", "m", "digits", "--board", "mps2-an386", "--limit", 5, "--json")
    result = json.loads(run(installed / "edgetrain", *verify, cwd=tmp_path))
    assert (result["samples"], result["mismatches"]) == (5, 0)


def check_demo(edgetrain):
    ready_board("mps2-an386")
    result = edgetrain("demo")
    assert (result["board"], result["mismatches"]) == ("mps2-an386", 0)
    assert result["samples"] == result["test"]["samples"] > 400
    assert result["test"]["accuracy"] > 0.95
    assert result["flash_bytes"] <= 4096
    assert result["instructions"] > result["weights"]


def test_the_demo(cli):
    check_demo(cli.json)


@pytest.mark.heavy  # each installation compiles the trainer anew
@pytest.mark.parametrize("title", ["demo", *WALK_THROUGHS])
def test_an_installation_does_what_the_readme_shows(installed, title, tmp_path, monkeypatch):
    def edgetrain(*arguments):
        return json.loads(run(installed / "edgetrain", *arguments, "--json"))

    monkeypatch.chdir(tmp_path)
    if title == "demo":
        check_demo(edgetrain)
    else:
        follow(title, edgetrain, installed / "python")
