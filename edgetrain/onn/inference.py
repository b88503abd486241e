"""Running a trained network on pictures of any size, and scoring it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from edgetrain.data.pictures.paired import Pair
from edgetrain.layout.onn_maps import map_buffers
from edgetrain.memory.arena import CACHE_LINE, Arena
from edgetrain.memory.plan import Buffer, lay_out
from edgetrain.model.model import Model
from edgetrain.model.onn_spec import OnnSpec
from edgetrain.onn.framing import cut, levels, require_suitable
from edgetrain.onn.network import OnnNetwork

TILE = 96  # a multiple of every network's period, which is at most 8
_LEAST_ERROR = 1e-12  # keeps the score of a perfect output finite

Place = tuple[slice, slice]


class Predictor:
    """Each tile is given its true surroundings, so the tiles join without seams."""

    def __init__(self, model: Model[OnnSpec]) -> None:
        self.model, self.spec = model, model.spec
        self._network: OnnNetwork | None = None

    def _network_for(self, height: int, width: int) -> OnnNetwork:
        if self._network is None or self._network.output.shape[1:] != (height, width):
            parameters = Buffer(
                "parameters", "float32", (self.spec.weights,), "training", "weights"
            )
            buffers = [parameters, *map_buffers(self.spec, height, width, learning=False)]
            arena = Arena(lay_out(buffers, CACHE_LINE))
            self._network = OnnNetwork(self.spec, arena, height, width, learning=False)
            for name, array in self._network.arrays.items():
                array[:] = self.model.arrays[name]
        return self._network

    def tiles(self, pixels: np.ndarray) -> Iterator[tuple[Place, np.ndarray]]:
        """For uint8 `pixels`, pieces of the output: (rows, columns, channels) from 0 to 1."""
        height, width, _ = pixels.shape
        rows, columns = (side if self.spec.limiter else min(side, TILE) for side in (height, width))
        network, values = self._network_for(rows, columns), levels(self.spec, pixels)
        for top, left in product(range(0, height, rows), range(0, width, columns)):
            cut(self.spec, pixels, values, (top, left), network.input)
            network.forward()
            tile = network.output[:, : height - top, : width - left].transpose(1, 2, 0)
            yield (slice(top, top + rows), slice(left, left + columns)), (tile + 1) / 2

    def brightness(self, pixels: np.ndarray) -> np.ndarray:
        output = np.empty((*pixels.shape[:2], self.spec.output_channels), np.float32)
        for place, tile in self.tiles(pixels):
            output[place] = tile
        return output

    def picture(self, pixels: np.ndarray) -> np.ndarray:
        output = np.empty((*pixels.shape[:2], self.spec.output_channels), np.uint8)
        for place, tile in self.tiles(pixels):
            output[place] = np.rint(255 * tile)
        return output


@dataclass(frozen=True)
class Score:
    """Means over pictures. Those of one flat shade have no signal, and so count for PSNR only."""

    samples: int
    snr_db: float | None
    psnr_db: float


def _variance(pixels: np.ndarray, values: np.ndarray) -> float:
    counts = sum(np.bincount(row.ravel(), minlength=256) for row in pixels)
    mean = np.average(values, weights=counts)
    return float(np.average((values - mean) ** 2, weights=counts))


def evaluate(model: Model[OnnSpec], pairs: Sequence[Pair]) -> Score:
    spec, predictor = model.spec, Predictor(model)
    for pair in pairs:
        require_suitable(spec, pair.source)
    snr, psnr = [], []
    for pair in pairs:
        source, target = pair.load(spec.channels, spec.output_channels)
        values = (levels(spec, target).astype(np.float64) + 1) / 2
        errors = (
            np.square(tile - values[target[at]]).sum() for at, tile in predictor.tiles(source)
        )
        error = max(sum(errors) / target.size, _LEAST_ERROR)
        psnr.append(-10 * math.log10(error))
        if target.min() < target.max():
            snr.append(10 * math.log10(_variance(target, values) / error))
    return Score(len(pairs), float(np.mean(snr)) if snr else None, float(np.mean(psnr)))
