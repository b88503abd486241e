"""What `onn train` and `onn search` do."""

from pathlib import Path
from typing import Any

from edgetrain.api import train_onn
from edgetrain.cli import next_step
from edgetrain.cli.onn_family import draw_contact_sheet, picture_output, places
from edgetrain.cli.training import check_training_outputs, cost_fields, overseen, summary
from edgetrain.data.pictures.files import say_spans, write_png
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
from edgetrain.files import write_file
from edgetrain.memory.limits import Limits
from edgetrain.model.file import save_model
from edgetrain.onn.design import design
from edgetrain.onn.framing import require_suitable
from edgetrain.onn.inference import evaluate
from edgetrain.onn.options import OnnOptions, SearchOptions
from edgetrain.onn.train import with_white
from edgetrain.outputs import PAGE, Output, check_outputs
from edgetrain.report import onn_pictures
from edgetrain.report.onn import headline, model_fields, search_sections
from edgetrain.report.sections import print_sections
from edgetrain.report.terminal import print_fields, print_json
from edgetrain.training.result import TrainingResult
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


def _search_facts(result: TrainingResult) -> dict[str, Any]:
    def entry(n: int, number: int, score: float) -> dict[str, float | None]:
        measures = {"health": result.health, "loss": result.trial_losses}
        found = {name: layers[n].get(number) for name, layers in measures.items() if layers}
        return {"set": number, "score": score, **found}

    layers = enumerate(result.ranking or ())
    ranking = [[entry(n, *each) for each in layer.items()] for n, layer in layers]
    return {"ranking": ranking, "search_epochs": result.search_epochs}


def run_training(searching: bool, output: Path, as_json: bool, **rest: Any) -> None:
    given = {name: value for name, value in rest.items() if value is not None}
    options, how = _options(OnnOptions, given), _options(SearchOptions, given)
    limits = Limits(rest["budget"], rest["flash"], rest["ram"], rest["latency"])
    sources = [given.get(name) for name in ("inputs", "targets", "test", "test_targets")]
    sheet, heat_map, report = map(given.get, ("contact_sheet", "heat_map", "report"))
    drawings = [picture_output("--contact-sheet", sheet), picture_output("--heat-map", heat_map)]
    drawings.append(Output("--report", report, PAGE))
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
    if report:
        from edgetrain.report.onn_page import onn_page

        title = f"Training of {output.name}"
        write_file(report, onn_page(title, model, held_out or pairs, figures["test"], result))
    if result.ranking:
        figures |= _search_facts(result)
        if heat_map:
            write_png(
                heat_map, onn_pictures.heat_map(result.ranking, str(model.origin["strategy"]))
            )
    if as_json:
        print_json(figures | {"layers": model.spec.layers})
        return
    if result.ranking:
        print_sections(search_sections(result))
        print()
    score = {
        "Test": headline(figures["test"], model.spec) if held_out else "no pictures were held out"
    }
    print_fields(model_fields(model.spec) | score | cost_fields(figures) | {"Wrote": output})
    if rest["board"]:
        next_step.suggest_verify(output, given["inputs"], rest["board"])
    else:
        words = next_step.named(output), "PICTURES", "-o", "results"
        next_step.suggest("run it on your own pictures", "predict", *words)
