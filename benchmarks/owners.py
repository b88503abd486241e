"""Public data sets as owners of a device: each is held out of training, teaches, and is tested."""

import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import edgetrain as et
from benchmarks.command_line import run
from benchmarks.published_data import find_file, write_recordings

LESSONS, WINDOW, HOP, START = 10, 100, 50, 200  # the watch takes 50 samples a second
_HALF = np.sqrt(0.5)
TURNS = {
    "as worn": np.eye(3),
    "slipped by 45 degrees": np.array([[1, 0, 0], [0, _HALF, -_HALF], [0, _HALF, _HALF]]),
    "flipped": np.diag([-1, -1, 1]),
}
_GESTURE_SAMPLES = 48


class Rows(NamedTuple):
    x: np.ndarray
    labels: np.ndarray  # names


Draw = Callable[[np.random.Generator], tuple[Rows, Rows]]  # of lessons, and tests


@dataclass
class Owner:
    model: et.Model
    cases: dict[str, Draw]


def trained(path: Path, write_data: Callable[[Path], Path], options: str) -> et.Model:
    """Or else as an earlier run left it at `path`."""
    if not path.exists():
        with tempfile.TemporaryDirectory() as scratch:
            data = write_data(Path(scratch))
            run("train", data, *options.split(), "--test-fraction", 0, "-o", path)
    return et.load_model(path)


def _some_of_each(rows: Rows, rng: np.random.Generator) -> Rows:
    places = [np.flatnonzero(rows.labels == label) for label in np.unique(rows.labels)]
    chosen = np.concatenate([rng.choice(each, LESSONS, replace=False) for each in places])
    return Rows(rows.x[chosen], rows.labels[chosen])


def _from_parts(early: Rows, late: Rows, rng: np.random.Generator) -> tuple[Rows, Rows]:
    return _some_of_each(early, rng), late


class Watch:
    """Ten people do seven exercises, once with each arm."""

    def __init__(self, folder: Path) -> None:
        self._arrays = dict(np.load(find_file(folder, "watch.npz")))
        self.people = np.unique(self._arrays["subject"]).tolist()

    def write(self, people: list[int], folder: Path, without: str = "") -> Path:
        arrays = self._arrays
        chosen = np.isin(arrays["subject"], people)
        chosen &= arrays["class_names"][arrays["label"]] != without
        write_recordings(arrays, chosen, folder / "watch.npz")
        return folder / "watch.npz"

    def draw(
        self, person: int, rng: np.random.Generator, turn: str = "as worn", is_brief: bool = False
    ) -> tuple[Rows, Rows]:
        """Lessons are from a recording's first 4 s and, unless brief, the next third."""
        arrays, lessons, tests = self._arrays, [], []
        for n in np.flatnonzero(arrays["subject"] == person):
            samples = arrays["samples"][arrays["offsets"][n] : arrays["offsets"][n + 1]]
            samples = (samples.reshape(-1, 3) @ TURNS[turn].T).reshape(samples.shape)
            label = arrays["class_names"][arrays["label"][n]]
            cut = START + (len(samples) - START) // 3
            starts = rng.integers(0, (START if is_brief else cut) - WINDOW + 1, LESSONS // 2)
            lessons += [(samples[at : at + WINDOW].ravel(), label) for at in starts]
            starts = np.arange(cut, len(samples) - WINDOW + 1, HOP)
            tests += [(samples[at : at + WINDOW].ravel(), label) for at in starts]
        lessons.sort(key=lambda lesson: lesson[1])  # class after class, as an owner would
        early, late = (Rows(*map(np.array, zip(*part, strict=True))) for part in (lessons, tests))
        return early, late


WATCH_OPTIONS = f"--window {WINDOW} --flash 10KiB --trainable auto"


def watch_owners(folder: Path, models: Path, ram: str = "10KiB") -> Iterator[Owner]:
    watch = Watch(folder)
    for person in watch.people:
        write = partial(watch.write, [other for other in watch.people if other != person])
        cases: dict[str, Draw] = {turn: partial(watch.draw, person, turn=turn) for turn in TURNS}
        cases["as worn, lessons from the first 4 s"] = partial(watch.draw, person, is_brief=True)
        options = f"{WATCH_OPTIONS} --ram {ram}"
        yield Owner(trained(models / f"watch-{ram}-{person}", write, options), cases)


def _write_takes(source: Path, is_wanted: Callable[[str, int], bool], folder: Path) -> Path:
    with zipfile.ZipFile(source) as takes, zipfile.ZipFile(folder / "takes.zip", "w") as wanted:
        for name in takes.namelist():
            take = re.search(r"\d_(\w+)_(\d+)\.wav", name)
            if take and is_wanted(take[1], int(take[2])):
                wanted.writestr(name, takes.read(name))
    return folder / "takes.zip"


def _speaker(source: Path, name: str, models: Path) -> Owner:
    """Takes 0 to 24 teach, and the rest test."""
    write = partial(_write_takes, source, lambda speaker, _: speaker != name)
    model = trained(models / f"fsdd-{name}", write, "--flash 12KiB --ram 16KiB --trainable auto")
    schema, parts = model.spec.schema, []
    for is_late in (False, True):
        with tempfile.TemporaryDirectory() as scratch:
            path = _write_takes(
                source, lambda s, n, late=is_late: (s, n >= 25) == (name, late), Path(scratch)
            )
            data = et.read_data(path, et.ReadOptions(), schema).to_score
            x, y = data.read(0, len(data))
            parts.append(Rows(np.array(x), np.take(schema.classes, y[:, 0].astype(int))))
    return Owner(model, {"a new speaker": partial(_from_parts, *parts)})


def speakers(folder: Path, models: Path) -> Iterator[Owner]:
    source = find_file(folder, "fsdd.zip")
    names = re.findall(r"\d_(\w+)_\d+\.wav", " ".join(zipfile.ZipFile(source).namelist()))
    return (_speaker(source, name, models) for name in sorted(set(names)))


def _stretched(path: Path) -> np.ndarray:
    samples = np.loadtxt(path, ndmin=2)
    times = np.linspace(0, len(samples) - 1, _GESTURE_SAMPLES)
    return np.transpose([np.interp(times, np.arange(len(samples)), each) for each in samples.T])


def uwave_takes(folder: Path) -> tuple[np.ndarray, ...]:
    """And the person, day and label of each. Eight people make eight gestures on seven days. Each
    archive must be unpacked into a folder of its name."""
    pattern = re.compile(r"U(\d) \((\d)\).*Acceleration(\d)-\d+\.txt")
    found = [
        (m, path) for path in sorted(folder.rglob("*.txt")) if (m := pattern.search(str(path)))
    ]
    people, days, labels = np.transpose([match.groups() for match, _ in found])
    takes = np.array([_stretched(path) for _, path in found], np.float32)
    return takes, people, days, labels


def gesturers(folder: Path, models: Path) -> Iterator[Owner]:
    """Of uWave. The first day teaches, and the others test."""
    takes, people, days, labels = uwave_takes(folder)

    def write(chosen: np.ndarray, scratch: Path) -> Path:
        arrays = {"X": takes[chosen], "y": labels[chosen], "subject": people[chosen]}
        np.savez(scratch / "gestures.npz", **arrays)
        return scratch / "gestures.npz"

    for person in np.unique(people):
        options = "--flash 10KiB --ram 10KiB --trainable auto"
        model = trained(models / f"uwave-{person}", partial(write, people != person), options)
        cases: dict[str, Draw] = {}
        for turn in list(TURNS)[:2]:
            x = (takes @ TURNS[turn].T).reshape(len(takes), -1)
            parts = ((people == person) & each for each in (days == "1", days != "1"))
            cases[f"on other days, {turn}"] = partial(
                _from_parts, *(Rows(x[part], labels[part]) for part in parts)
            )
        yield Owner(model, cases)


OWNERS = {
    "watch": watch_owners,
    "small-watch": partial(watch_owners, ram="7500"),
    "fsdd": speakers,
    "uwave": gesturers,
}
