"""What `onn train` and `onn search` do."""

from pathlib import Path
from typing import Any

from edgetrain.api import train_onn
from edgetrain.cli.onn_family import draw_contact_sheet, picture_output, places
from edgetrain.cli.training import check_training_outputs, cost_fields, overseen, summary
from edgetrain.data.pictures.files import say_spans
from edgetrain.data.pictures.paired import (
    Noise,
    Pair,
    own_parts,
    pictures_in,
    read_pairs,
    require_channels,
    split_pairs,
    within,
)
from edgetrain.errors import OptionError
from edgetrain.memory.limits import Limits
from edgetrain.model.file import save_model
from edgetrain.onn.design import design
from edgetrain.onn.framing import require_suitable
from edgetrain.onn.inference import evaluate
from edgetrain.onn.options import OnnOptions, SearchOptions
from edgetrain.onn.train import with_white
from edgetrain.outputs import check_outputs
from edgetrain.report.onn import headline, model_fields, ranking_section
from edgetrain.report.onn_pictures import write_heat_map
from edgetrain.report.sections import print_sections
from edgetrain.report.terminal import print_fields, print_json
from edgetrain.training.runner import Runner


def _options(kind: Any, given: dict[str, Any]) -> Any:
    return kind(**{name: given[name] for name in kind.__struct_fields__ if name in given})


def _parts(given: dict[str, Any], seed: int) -> tuple[list[Pair], list[Pair]]:
    """The pairs to train on, and those to test on."""
    noise = Noise.parse(given["noise"]) if "noise" in given else None
    test, test_targets = given.get("test"), given.get("test_targets")
    if test_targets and not test:
        raise OptionError("--test-targets are the targets of --test; give that too")
    pairs, held_out = own_parts(read_pairs(given["inputs"], given.get("targets"), noise))
    if test:
        return pairs, read_pairs(test, test_targets, noise, targets_flag="--test-targets")
    return (pairs, held_out) if held_out else split_pairs(pairs, given["test_fraction"], seed)


def run_training(searching: bool, output: Path, as_json: bool, **rest: Any) -> None:
    given = {name: value for name, value in rest.items() if value is not None}
    options, how = _options(OnnOptions, given), _options(SearchOptions, given)
    limits = Limits(rest["budget"], rest["flash"], rest["ram"])
    sources = [given.get(name) for name in ("inputs", "targets", "test", "test_targets")]
    sheet, heat_map = given.get("contact_sheet"), given.get("heat_map")
    drawings = picture_output("--contact-sheet", sheet), picture_output("--heat-map", heat_map)
    check_training_outputs(output, rest["checkpoint"], *drawings, reads=sources)
    with overseen(output, rest["checkpoint"], rest["resume"]) as oversight:
        pairs, held_out = _parts(given, options.seed)
        check_outputs(*drawings, reads=places(pictures_in(pairs + held_out)))
        pairs = with_white(pairs, options)
        unsized = design(pairs, options, Limits()).spec
        held_out = within(held_out, pairs[0].source.span, pairs[0].target.span)
        say_spans(pictures_in(pairs + held_out))
        for pair in held_out:  # now, rather than after the training
            require_suitable(unsized, pair.source)
            require_channels(pair.target, unsized.output_channels)
        result = train_onn(
            pairs,
            options,
            limits,
            board=rest["board"],
            search=how if searching else None,
            runner=Runner(rest["jobs"], rest["scheduler"]),
            oversight=oversight,
        )
        save_model(result.model, output)

    model = result.model
    figures = summary(result, evaluate(model, held_out) if held_out else None)
    if sheet:
        draw_contact_sheet(sheet, model, held_out or pairs)
    if result.ranking:
        layers = (layer.items() for layer in result.ranking)
        figures["ranking"] = [[{"set": s, "score": v} for s, v in layer] for layer in layers]
        if heat_map:
            write_heat_map(heat_map, result.ranking, how.strategy)
    if as_json:
        print_json(figures | {"layers": model.spec.layers})
        return
    if result.ranking:
        print_sections([ranking_section(result.ranking, how.strategy)])
        print()
    score = {"Test": headline(figures["test"]) if held_out else "no pictures were held out"}
    print_fields(model_fields(model.spec) | score | cost_fields(figures) | {"Wrote": output})
