"""Keeping copies and near copies on one side of a split, so that no test is passed by memory."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgetrain.data.dataset import Dataset
from edgetrain.data.neighbours import Nearness, clusters, find_links, usual_distance
from edgetrain.data.row_file import RowFile, RowSource, holding
from edgetrain.data.sketches import sketcher, spread_rows
from edgetrain.data.split import classes_between
from edgetrain.text import counted

_log = logging.getLogger(__name__)
_SAMPLED_VALUES, _MOST_COLUMNS = 1 << 18, 256
_BY_CHANCE = 0.02  # of the rows; if so many have a twin by chance, twins are no copies
_ALIKE, _IN_A_BURST = 0.3, 0.6  # from one row or frame to the next, against any two of a class
# Only sure copies of test data are left out of training. Within a set, doubtful pictures are kept
# together too if it is full of copies, where they are seldom alike by chance.
_SURE, _LIKELY, _POSSIBLE = Nearness(0.3, 2), Nearness(0.4, 1.6), Nearness(0.65, 1.25)
_OF_VALUES, _FULL_OF_COPIES = Nearness(0.25, 2, block=128, rounds=3), 0.25
_SURELY_SAME = 0.1  # of the usual distance between rows
_LEAST_LOG, _JUDGED_ROWS = 30, 2000
_STRETCHES = 8  # of a class, where it is all one scene or one run of a log


class Copies(NamedTuple):
    """Of examples: rows, or for windows the takes that they are cut from."""

    members: np.ndarray  # the numbers of those that have copies, rising
    leaders: np.ndarray  # for each, the first of its copies


def twinned_share(x: np.ndarray, rows: float) -> float:
    """Of so many rows like `x`, if its columns were independent."""
    meeting = 1.0
    for values in x.T[:: -(-x.shape[1] // _MOST_COLUMNS)]:
        counts = np.unique(values, return_counts=True)[1]
        meeting *= int(counts @ (counts - 1)) / max(1, len(x) * (len(x) - 1))
    return float(-np.expm1(-meeting * rows))


def _at(source: RowSource, rows: np.ndarray) -> np.ndarray:
    return source.select(holding(rows[:, None].astype(np.int64))).read(0, len(rows))


def _examples(data: Dataset) -> Dataset:
    """The first window of each take stands for it."""
    if not (windows := data.windows):
        return data
    return data.partition(
        lambda a, b: np.diff(windows.recordings(max(0, a - 1), b), prepend=[-1] * (a == 0)) > 0
    )[1]


def _classes_at(data: Dataset, rows: np.ndarray) -> np.ndarray:
    has_classes = data.schema.task != "regress" and data.y.width
    return _at(data.y, rows)[:, 0].astype(np.intp) if has_classes else np.zeros(len(rows), np.intp)


def _class_sizes(data: Dataset) -> np.ndarray:
    """The last is that of the rows whose class is unknown."""
    sizes = np.zeros(len(data.schema.classes) + 3, np.int64)
    for span in data.y.spans():
        np.add.at(sizes, classes_between(data, *span), 1)
    return sizes


def _is_table(data: Dataset) -> bool:
    return not (data.windows or data.schema.picture)


def is_log(data: Dataset) -> bool:
    """Whether each row of a table is much like the one before, in most of its columns."""
    if not _is_table(data):
        return False
    x = data.x.read(0, min(_JUDGED_ROWS, max(100, _SAMPLED_VALUES // data.x.width)))
    labels = classes_between(data, 0, len(x))  # a table that is sorted by class is no log
    x = x[labels == np.bincount(labels + 1).argmax() - 1].astype(np.float64)
    if len(x) <= _LEAST_LOG:
        return False
    near = np.abs(np.diff(x, axis=0)).mean(axis=0)
    far = np.abs(np.diff(np.random.default_rng(0).permutation(x), axis=0)).mean(axis=0)
    ratios = near[far > 0] / far[far > 0]
    return len(ratios) > 1 and bool(np.mean(ratios < _ALIKE) > 0.5)


def _in_stretches(data: Dataset) -> Dataset:
    """A group for each run of one label, and several for a run that is most of its class."""
    sizes, count = _class_sizes(data), _STRETCHES * (1 if data.schema.classes else 5)
    groups, last_label, run, length = RowFile(np.int32, 1), None, -1, 0
    for start, stop in data.y.spans():
        labels, numbers = classes_between(data, start, stop), np.arange(stop - start)
        is_new = np.append(labels[0] != last_label, np.diff(labels) != 0)
        within = numbers - np.maximum.accumulate(np.where(is_new, numbers, -length))
        unit = np.maximum(1, sizes[labels] // count)
        runs = run + np.cumsum(is_new | ((within % unit == 0) & (within > unit)))
        groups.append(runs)
        last_label, run, length = labels[-1], runs[-1], within[-1] + 1
    return replace(data, groups=groups)


def _in_sequence(sketches: RowSource, data: Dataset) -> np.ndarray:
    """[2, link]: frames of a video or a burst, each more like the one before than chance has it."""
    first, links, pairs = sketches.read(0, min(_JUDGED_ROWS, len(data))), [], 0
    rng, labels = np.random.default_rng(0), classes_between(data, 0, len(first))
    rows = np.tile(np.arange(len(first)), 1 + _JUDGED_ROWS // len(first))
    rows = rows[np.lexsort((rng.random(len(rows)), labels[rows]))]
    by_chance = np.linalg.norm(np.diff(first[rows], axis=0), axis=1)[np.diff(rows) != 0]
    # In a few long bursts, many pairs at random are of one burst too.
    reach = max(np.quantile(by_chance, _BY_CHANCE), _IN_A_BURST * np.median(by_chance))
    for start in range(0, len(data) - 1, _JUDGED_ROWS):
        stop = min(len(data), start + _JUDGED_ROWS + 1)
        steps = np.linalg.norm(np.diff(sketches.read(start, stop), axis=0), axis=1)
        is_same = np.diff(classes_between(data, start, stop)) == 0
        links.append(start + np.flatnonzero((steps < reach) & is_same) + [[0], [1]])
        pairs += int(is_same.sum())
    found = np.hstack(links)
    is_beyond_chance = found.shape[1] > max(
        3, (3 * np.mean(by_chance < reach)).clip(0.1, 0.6) * pairs
    )
    return found if is_beyond_chance else found[:, :0]


def find_copies(parts: list[Dataset]) -> Copies:
    """Among the examples of all the parts, numbered one after another."""
    first = parts[0]
    sample = spread_rows(first.x, max(100, _SAMPLED_VALUES // first.x.width))
    if len(first) < 3 or (_is_table(first) and twinned_share(sample, len(first)) > _BY_CHANCE):
        return Copies(*clusters(np.empty((2, 0), np.int64)))
    sketch = sketcher(first, sample)
    sketches = RowFile(np.float32, sketch(sample[:1]).shape[1])
    for part in parts:
        size = max(16, _SAMPLED_VALUES // part.x.width)
        for start in range(0, len(part), size):
            sketches.append(sketch(part.x.read(start, start + size)))
    if not (first.schema.picture or first.schema.is_sound):
        # Among few columns, a wide gap is often there by chance.
        gap = max(_OF_VALUES.gap, 1000 ** (1 / sketches.width))
        links = find_links(sketches, _OF_VALUES._replace(gap=gap))
        if (
            links.size and len(np.unique(links)) < _BY_CHANCE * sketches.rows
        ):  # only sure ones count
            numbers, ends = np.unique(links, return_inverse=True)
            steps = np.diff(_at(sketches, numbers)[ends.reshape(2, -1)], axis=0)[0]
            usual = usual_distance(spread_rows(sketches, _JUDGED_ROWS))
            links = links[:, np.linalg.norm(steps, axis=1) <= _SURELY_SAME * usual]
        return Copies(*clusters(links))
    links = find_links(sketches, _SURE if parts[1:] else _LIKELY)
    if first.schema.picture and not parts[1:]:
        is_full = len(np.unique(links)) >= _FULL_OF_COPIES * len(first)
        more = [find_links(sketches, _POSSIBLE)] if is_full else []
        links = np.hstack([links, *more, _in_sequence(sketches, first)])
    return Copies(*clusters(links))


def _without_whole_classes(examples: Dataset, copies: Copies) -> Copies:
    """Where most of a class is alike, that is how the class looks, and it cannot be held out whole.
    Pictures of one scene then go in stretches, as they were taken."""
    members, leaders = copies
    _, which, sizes = np.unique(leaders, False, True, True)
    labels, totals = _classes_at(examples, members), _class_sizes(examples)
    _, pairs, shares = np.unique(which * len(totals) + labels % len(totals), False, True, True)
    share = np.zeros(len(sizes))
    np.maximum.at(share, which, shares[pairs] / totals[labels])
    is_large = (share > 2 / 3) | ((share > 1 / 4) & (sizes > 3) & _is_table(examples))
    is_large = is_large[which]
    if examples.schema.picture and is_large.any():
        order = np.argsort(which, kind="stable")
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(len(order)) - np.searchsorted(which[order], which[order])
        back = ranks % np.maximum(1, totals[labels] // _STRETCHES)
        heads = members[order][np.argsort(order) - back]
        return Copies(members, np.where(is_large, heads, leaders))
    return Copies(members[~is_large], leaders[~is_large])


def _merged(data: Dataset, examples: Dataset, copies: Copies) -> RowSource:
    """The groups, with those that share copies made one. A row without either stands alone."""
    chunks = data.groups.chunks() if data.groups else [np.empty(0)]
    count = len(np.unique(np.concatenate([np.unique(chunk) for chunk in chunks])))
    are_clips = count == len(examples) == len(data) and bool(data.windows)  # a group for each
    if not (data.groups and examples.groups) or are_clips:
        groups = RowFile(np.int32, 1)
        for start, stop in data.y.spans():
            own = -1 - np.arange(start, stop)
            first, last = copies.members.searchsorted([start, stop])
            own[copies.members[first:last] - start] = copies.leaders[first:last]
            groups.append(own)
        return groups
    known = _at(examples.groups, copies.members)[:, 0]
    old, new = clusters(np.stack([known, known[copies.members.searchsorted(copies.leaders)]]))
    _, which, sizes = np.unique(new, False, True, True)
    new = np.where((sizes[which] > max(2, count / 3)) | (sizes[which] == count), old, new)
    new = np.where((new < 0) & (sizes[which] > 1), 2**31 - 1 + new, new)

    def merge(groups: np.ndarray) -> np.ndarray:
        at = old.searchsorted(groups).clip(max=len(old) - 1)
        return np.where(old[at] == groups, new[at], groups)

    return data.groups.mapped(np.int32, 1, merge)


def _without(data: Dataset, examples: Dataset, unwanted: np.ndarray) -> Dataset:
    if not (data.windows and examples.windows):
        return data.partition(lambda start, stop: np.isin(np.arange(start, stop), unwanted))[0]
    windows, takes = data.windows, examples.windows.recordings(0, len(examples))[unwanted]
    return data.partition(lambda *span: np.isin(windows.recordings(*span), takes))[0]


def with_copies_together(data: Dataset, test: Dataset | None = None, say: bool = False) -> Dataset:
    """With groups that keep copies together, and without the copies of any `test` data."""
    if data.schema.forecast or (data.schema.task == "anomaly" and data.windows):
        return data  # these are split in time
    if not data.groups and data.schema.task != "anomaly" and not test and is_log(data):
        if say:
            _log.info("Each row is much like the one before, so whole stretches are held out.")
        return _in_stretches(data)
    examples = _examples(data)
    members, leaders = find_copies([examples, _examples(test)] if test else [examples])
    is_own = members < len(examples)
    if not is_own.any():
        return data
    leaked = members[is_own & np.isin(leaders, leaders[~is_own])]
    own = Copies(members[is_own], leaders[is_own])
    copies, noun = _without_whole_classes(examples, own), "take" if data.windows else "example"
    if count := len(copies.members) - len(np.unique(copies.leaders)):
        data = replace(data, groups=_merged(data, examples, copies))
    if 100 * count >= len(examples) and say and not test:
        message = "Copies or near copies of others stay on their side of the split: %s."
        _log.info(message, counted(count, noun))
    if not len(leaked):
        return data
    totals = _class_sizes(examples)
    labels = _classes_at(examples, leaked) % len(totals)
    # If it is most of a class, the test is a copy of the training data, as the user may well know.
    leaked = leaked[(2 * np.bincount(labels, minlength=len(totals)) <= totals)[labels]]
    if len(leaked) and say:
        message = "Left out copies or near copies of test data: %s, such as %s."
        _log.info(message, counted(len(leaked), noun), examples.place(int(leaked[0])))
    return _without(data, examples, leaked) if len(leaked) else data
