"""Rules for the arguments that several public functions take."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from edgetrain.arguments import Unsuitable, instance_of
from edgetrain.data.dataset import Dataset
from edgetrain.data.pictures.paired import Pair
from edgetrain.model.meaning import require_storable_names
from edgetrain.model.model import Model
from firmware_gen.board import Board, load_board

a_model = instance_of(Model, "a Model, from load_model or a result's .model")


def a_board(value: Any) -> Board:
    if isinstance(value, str | os.PathLike):
        return load_board(os.fspath(value))
    return instance_of(Board, "a name from board_names(), or a Board")(value)


def a_dataset(value: Any) -> Dataset:
    instance_of(Dataset, "a Dataset, such as prepare(...).train or from_arrays(x, y)")(value)
    require_storable_names(value.schema)
    return value


a_source = instance_of(str | os.PathLike | Dataset, "a path, or a Dataset")


def some_numbers(value: Any) -> np.ndarray:
    try:
        array = np.asarray(value)
        return array if array.dtype.kind in "biuf" else array.astype(float)
    except (TypeError, ValueError, OverflowError):
        raise Unsuitable("an array of numbers") from None


def some_pairs(value: Any) -> list[Any]:
    pairs = list(value) if isinstance(value, Iterable) else []
    if not pairs or not all(isinstance(pair, Pair) for pair in pairs):
        raise Unsuitable("pairs of pictures, from read_pairs")
    return pairs
