"""Reading data to check it, which goes on where `train` would ask for a --rate."""

import re
from dataclasses import replace
from pathlib import Path

from edgetrain.data.dataset import Data
from edgetrain.data.notes import Note
from edgetrain.data.options import ReadOptions
from edgetrain.data.sources import read_data
from edgetrain.errors import DataError

_MIXED_RATES = re.compile(r"the rates differ: .* Hz from (?P<where>.*); pass --rate (?P<rate>\S+),")


def read_to_check(source: str | Path, options: ReadOptions) -> Data:
    try:
        return read_data(source, options)
    except DataError as error:
        can_read_again = Path(source).is_file() or Path(source).is_dir()
        if not (can_read_again and (mixed := _MIXED_RATES.match(str(error)))):
            raise
        note = Note("mixed-rates", mixed["where"], str(error))
    data = read_data(source, replace(options, rate=float(mixed["rate"])))
    return Data(replace(data.train, notes=(note, *data.train.notes)), data.test)
