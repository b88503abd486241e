"""`eval`, `predict` and the samples of `verify` for operational networks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgetrain.data.options import ReadOptions
from edgetrain.data.pictures.files import Picture, read_pictures, say_spans, write_png
from edgetrain.data.pictures.paired import (
    Noise,
    Pair,
    load_as,
    own_parts,
    pictures_in,
    read_pairs,
    within,
)
from edgetrain.errors import DataError, OptionError
from edgetrain.files import replacing, write_file
from edgetrain.model.model import Model
from edgetrain.model.onn_spec import OnnSpec
from edgetrain.onn.framing import require_suitable, spans_of
from edgetrain.outputs import PAGE, PICTURE, Kind, Output, check_folder, check_outputs
from edgetrain.report import onn_pictures
from edgetrain.report.onn import headline
from edgetrain.report.progress import counted
from edgetrain.report.terminal import print_fields, print_json

MOST_PIXELS_IN_JSON = 1_000_000
_SIGNALS = Kind("signals of edgetrain's", b"# A signal on each line, written by edgetrain")


def refuse_table_options(options: dict[str, Any]) -> None:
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

    rows = onn_pictures.before_and_after(Predictor(model), pairs)
    write_png(path, onn_pictures.contact_sheet(rows))


def pairs_for(
    model: Model, data: str, targets: str | None, noise: str | None
) -> tuple[list[Pair], list[Pair]]:
    """The data's own parts. Without targets or noise, it gets the noise that the model removes."""
    added = None if noise is None else Noise.parse(noise)
    pairs = within(read_pairs(data, targets, added, _trained_noise(model)), *spans_of(model))
    say_spans(pictures_in(pairs))
    return own_parts(pairs)


def evaluate(
    model: Model,
    data: str,
    as_json: bool,
    targets: str | None = None,
    noise: str | None = None,
    contact_sheet: Path | None = None,
    report: Path | None = None,
    title: str = "",
    **options: Any,
) -> None:
    from edgetrain.onn import inference

    refuse_table_options(options)
    drawings = picture_output("--contact-sheet", contact_sheet), Output("--report", report, PAGE)
    check_outputs(*drawings, reads=[data, targets])
    everything, held_out = pairs_for(model, data, targets, noise)
    pairs = held_out or everything
    check_outputs(*drawings, reads=places(pictures_in(everything + held_out)))
    score = inference.evaluate(model, pairs)
    if contact_sheet:
        draw_contact_sheet(contact_sheet, model, pairs)
    if report:
        from edgetrain.report.onn_page import onn_page

        write_file(report, onn_page(title, model, pairs, score))
    if as_json:
        print_json(score)
    else:
        print_fields(
            {"Score": headline(score, model.spec), "Noise added": pairs[0].noise or "none"}
        )


def _sources(model: Model, data: str) -> list[Picture]:
    pictures = [picture.within(spans_of(model)[0]) for picture in read_pictures(data)]
    say_spans(pictures)
    return pictures


def _write_signals(path: Path, signals: Iterable[np.ndarray]) -> None:
    with replacing(path) as temporary, temporary.open("w") as file:
        file.write(_SIGNALS.mark.decode() + "\n")
        for signal in signals:
            np.savetxt(file, signal.reshape(1, -1), "%.7g", ",")


def predict(model: Model, data: str, output: Path | None, as_json: bool, **options: Any) -> None:
    from edgetrain.onn.inference import Predictor

    refuse_table_options(options)
    if output is None:
        raise OptionError("this model writes pictures; add -o FOLDER")
    spec, pictures, predictor = model.spec, _sources(model, data), Predictor(model)
    for picture in pictures:
        require_suitable(spec, picture)
    results = (
        predictor.in_own_units(load_as(pictures[n], spec.channels))
        for n in counted(range(len(pictures)))
    )
    if spec.is_signal:
        paths = [output / f"{Path(data).stem}.csv"]
        check_folder(output, [(paths[0], _SIGNALS)], [data])
        _write_signals(paths[0], results)
    else:
        paths = [output / f"{picture.name}.png" for picture in pictures]
        check_folder(output, [(path, PICTURE) for path in paths], places(pictures))
        for result, path in zip(results, paths, strict=True):
            write_png(path, result)
    if not as_json:
        print_fields(
            {"Wrote": paths[0] if len(paths) == 1 else f"{len(paths):,} files to {output}"}
        )
        return
    outputs, (black, white) = None, spec.output_span or (0, 255)
    if sum(math.prod(picture.shape[:2]) for picture in pictures) <= MOST_PIXELS_IN_JSON:
        shades = (predictor.brightness(load_as(picture, spec.channels)) for picture in pictures)
        outputs = [(black + (white - black) * each).ravel().tolist() for each in shades]
    sources = [{"file": place} for place in places(pictures)]
    print_json({"predictions": list(map(str, paths)), "outputs": outputs, "sources": sources})


def middle(spec: OnnSpec, picture: Picture) -> Picture:
    """At the chip's size."""
    top, left = (picture.shape[0] - spec.height) // 2, (picture.shape[1] - spec.width) // 2
    if min(top, left) < 0:
        raise DataError(
            f"{picture.place} is {picture.size}, and the chip takes "
            f"{spec.width}x{spec.height}; give pictures at least that large"
        )
    part = slice(top, top + spec.height), slice(left, left + spec.width)
    shape = spec.height, spec.width, picture.shape[2]
    return replace(picture, shape=shape, stored=lambda: picture.stored()[part])


def chip_samples(
    model: Model, data: str, limit: int | None, **options: Any
) -> Iterator[np.ndarray]:
    """The middle of each picture, at the chip's size, with the noise that the model removes."""
    refuse_table_options(options)
    spec, noise = model.spec, _trained_noise(model)
    pictures = [middle(spec, picture) for picture in _sources(model, data)[:limit]]

    def sample(n: int) -> np.ndarray:
        pixels = load_as(pictures[n], spec.channels)
        return (noise.added_to(pixels) if noise else pixels)[None]

    return map(sample, counted(range(len(pictures))))
