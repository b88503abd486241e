"""edgetrain as a user installs it: from a wheel, away from the checkout."""

import json
import shutil
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from tests.chips import ready_board, run

CHECKOUT = Path(__file__).parents[2]
PACKAGES = {
    "edgetrain": "edgetrain",
    "firmware_gen": "firmware_gen",
    "boards": "firmware_gen/boards",
}


def test_the_demo_runs_from_an_installed_wheel(tmp_path):
    ready_board("mps2-an386")
    source, environment = tmp_path / "source", tmp_path / "environment"
    shipped = set()
    for folder, place in PACKAGES.items():
        copy = source / folder
        shutil.copytree(CHECKOUT / folder, copy, ignore=shutil.ignore_patterns("__pycache__"))
        shipped |= {f"{place}/{p.relative_to(copy)}" for p in copy.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(CHECKOUT / name, source)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source, cwd=tmp_path)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if "-info/" not in name} == shipped

    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    # Lends the dependencies. The editable install's hook does not come along, being a .pth itself.
    (site,) = environment.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    found = run(python, "-c", "import firmware_gen.boards as b; print(b.__file__)", cwd=tmp_path)
    assert Path(found.decode().strip()).is_relative_to(site)

    result = json.loads(run(environment / "bin" / "edgetrain", "demo", "--json", cwd=tmp_path))
    assert (result["board"], result["mismatches"]) == ("mps2-an386", 0)
    assert result["samples"] == result["test"]["samples"] > 400
    assert result["test"]["accuracy"] > 0.95
    assert result["flash_bytes"] <= 4096
    assert result["instructions"] > result["weights"]
