from concurrent.futures import ThreadPoolExecutor

import pytest

from firmware_gen.building.compile_cache import cached_objects
from tests.chips import run


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/edgetrain/objects"


def printed(folder, *flags, header=1):
    (folder / "my headers").mkdir(parents=True)
    (folder / "my headers/a.h").write_text(f"#include <stdio.h>\n#define A {header}\n")
    (folder / "a.c").write_text('#include "a.h"\nint main(void) { printf("%d", A + B); }')
    (folder / "b.c").write_text('#include "model.h"\n')
    (folder / "model.h").touch()
    objects = cached_objects(["cc", "-Imy headers", *flags], ["a.c", "b.c"], folder, "")
    assert list(objects) == ["a.c"]
    run("cc", *objects.values(), cwd=folder)
    return int(run(folder / "a.out"))


def test_an_object_is_reused_until_a_header_or_a_flag_changes(tmp_path, cache):
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda n: printed(tmp_path / n, "-DB=10"), "abc")) == {11}
    (entry,) = cache.iterdir()
    written = entry.stat().st_ino
    assert (printed(tmp_path / "d", "-DB=10"), entry.stat().st_ino) == (11, written)
    assert printed(tmp_path / "e", "-DB=20") == 21
    assert printed(tmp_path / "f", "-DB=10", header=2) == 12


def test_it_builds_where_nothing_can_be_kept(tmp_path, cache):
    (tmp_path / "cache").touch()
    assert printed(tmp_path / "a", "-DB=1") == 2
