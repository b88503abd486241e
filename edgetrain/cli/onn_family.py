"""`eval`, `predict`, `info` and the samples of `verify` for operational networks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edgetrain.data.options import ReadOptions
from edgetrain.data.pictures.files import Picture, read_pictures, write_png
from edgetrain.data.pictures.paired import Noise, Pair, load_as, own_parts, pictures_in, read_pairs
from edgetrain.errors import DataError, OptionError
from edgetrain.model.model import Model
from edgetrain.outputs import PICTURE, Output, check_folder, check_outputs
from edgetrain.report.onn import headline, model_fields
from edgetrain.report.progress import counted
from edgetrain.report.terminal import print_fields, print_json

MOST_PIXELS_IN_JSON = 1_000_000


def _refuse_table_options(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if value and value != getattr(ReadOptions(), name, None):
            raise OptionError(
                f"--{name} is for tables, and this model takes pictures; leave it out"
            )


def _trained_noise(model: Model) -> Noise | None:
    return Noise.parse(str(model.origin["noise"])) if "noise" in model.origin else None


def picture_output(flag: str, path: Path | None) -> Output:
    if path and path.suffix.lower() != ".png":
        raise OptionError(f"{path} will be a PNG picture; end its name in .png")
    return Output(flag, path, PICTURE)


def places(pictures: Iterable[Picture]) -> list[str]:
    return [picture.place for picture in pictures]


def draw_contact_sheet(path: Path, model: Model, pairs: Sequence[Pair]) -> None:
    from edgetrain.onn.inference import Predictor
    from edgetrain.report.onn_pictures import SHEET_ROWS, sheet_cell, write_contact_sheet

    predictor, rows = Predictor(model), []
    for pair in pairs[:: -(-len(pairs) // SHEET_ROWS)]:
        source, target = pair.load(model.spec.channels, model.spec.output_channels)
        rows.append([sheet_cell(each) for each in (source, predictor.picture(source), target)])
    write_contact_sheet(path, rows)


def evaluate(
    model: Model,
    data: str,
    as_json: bool,
    targets: str | None = None,
    noise: str | None = None,
    contact_sheet: Path | None = None,
    **options: Any,
) -> None:
    from edgetrain.onn import inference

    _refuse_table_options(options)
    sheet = picture_output("--contact-sheet", contact_sheet)
    check_outputs(sheet, reads=[data, targets])
    added = None if noise is None else Noise.parse(noise)
    everything, held_out = own_parts(read_pairs(data, targets, added, _trained_noise(model)))
    pairs = held_out or everything
    check_outputs(sheet, reads=places(pictures_in(everything + held_out)))
    score = inference.evaluate(model, pairs)
    if contact_sheet:
        draw_contact_sheet(contact_sheet, model, pairs)
    if as_json:
        print_json(score)
    else:
        print_fields({"Score": headline(score), "Noise added": pairs[0].noise or "none"})


def predict(model: Model, data: str, output: Path | None, as_json: bool, **options: Any) -> None:
    from edgetrain.onn.framing import require_suitable
    from edgetrain.onn.inference import Predictor

    _refuse_table_options(options)
    if output is None:
        raise OptionError("this model writes pictures; add -o FOLDER")
    pictures = read_pictures(data)
    paths = [output / f"{picture.name}.png" for picture in pictures]
    for picture in pictures:
        require_suitable(model.spec, picture)
    check_folder(output, [(path, PICTURE) for path in paths], places(pictures))
    predictor, outputs = Predictor(model), []
    listed = as_json and sum(math.prod(p.shape[:2]) for p in pictures) <= MOST_PIXELS_IN_JSON
    for n in counted(range(len(pictures))):
        pixels = load_as(pictures[n], model.spec.channels)
        write_png(paths[n], predictor.picture(pixels))
        if listed:
            outputs.append((255 * predictor.brightness(pixels)).ravel().tolist())
    if as_json:
        written = {"predictions": list(map(str, paths)), "outputs": outputs if listed else None}
        print_json(written | {"sources": [{"file": place} for place in places(pictures)]})
    else:
        print_fields(
            {"Wrote": paths[0] if len(paths) == 1 else f"{len(paths):,} files to {output}"}
        )


def describe(model: Model) -> tuple[dict[str, Any], dict[str, str]]:
    facts = msgspec.structs.asdict(model.spec) | {"output_channels": model.spec.output_channels}
    noise = {"Removes": str(model.origin["noise"])} if "noise" in model.origin else {}
    return facts, model_fields(model.spec) | noise


def chip_samples(
    model: Model, data: str, limit: int | None, **options: Any
) -> Iterator[np.ndarray]:
    """The middle of each picture, at the chip's size, with the noise that the model removes."""
    _refuse_table_options(options)
    spec, noise, pictures = model.spec, _trained_noise(model), read_pictures(data)[:limit]
    for picture in pictures:
        if picture.shape[0] < spec.height or picture.shape[1] < spec.width:
            raise DataError(
                f"{picture.place} is {picture.size}, and the chip takes "
                f"{spec.width}x{spec.height}; give pictures at least that large"
            )

    def sample(n: int) -> np.ndarray:
        pixels = load_as(pictures[n], spec.channels)
        top, left = (pixels.shape[0] - spec.height) // 2, (pixels.shape[1] - spec.width) // 2
        middle = pixels[top : top + spec.height, left : left + spec.width]
        return (noise.added_to(middle) if noise else middle)[None]

    return map(sample, counted(range(len(pictures))))
