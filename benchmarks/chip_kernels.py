"""One prediction of 784-100-100-10 beside emlearn and emx-onnx-cgen, on emulated chips.

Every contender is linked into the same serial firmware with the same flags, and its outputs are
compared with Python's. Run it from the checkout: python -m benchmarks.chip_kernels
"""

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from emlearn import includedir as emlearn_headers
from emlearn.net import c_generate_net_loadable
from msgspec.structs import replace
from onnx import TensorProto, helper, numpy_helper, save

from edgetrain.model.model import Model
from edgetrain.on_chip import for_chip
from edgetrain.report.sections import cells
from edgetrain.report.terminal import print_table
from firmware_gen.board import Board, load_board
from firmware_gen.building.elf import read_elf
from firmware_gen.building.tools import run_tool
from firmware_gen.project import ELF, built
from firmware_gen.running.verify import verify_built
from firmware_gen.writing.export import export_c
from firmware_gen.writing.sparse import tables
from tests.random_models import random_model

WIDTHS = (784, 100, 100, 10)
ROWS = np.random.default_rng(0).normal(size=(3, WIDTHS[0])).astype(np.float32)

# Takes the place of model.c. The peer's code comes before it, and defines PREDICT.
ADAPTER = """
#include "model.h"
static float inputs[MODEL_INPUTS], outputs[MODEL_OUTPUTS];
int model_set_input(size_t index, float value) { inputs[index] = value; return 0; }
int model_set_inputs(size_t first, size_t count, const float *values)
{
    for (size_t n = 0; n < count; n++) inputs[first + n] = values[n];
    return 0;
}
int model_run(void) { PREDICT; return 0; }
void model_get_outputs(float output[MODEL_OUTPUTS])
{
    for (int n = 0; n < MODEL_OUTPUTS; n++) output[n] = outputs[n];
}
const char *model_label(int index) { (void)index; return ""; }
"""

Peer = Callable[[Model, Path], str]


def whole_model(density: float, precision: str = "int8", head: str = "softmax") -> Model:
    """With every neuron read, so that export finds no weight to drop."""
    model = random_model(WIDTHS, density, precision, head, shared_scaling=True)
    if density < 1:
        each_once = np.arange(WIDTHS[-2], dtype=np.uint16)
        model = Model(model.spec, model.arrays | {"layer2.source": each_once})
    assert for_chip(model)[0].spec == model.spec
    return model


def plain_float_model(density: float) -> Model:
    """With no scaling, and with weights of six decimals, which is all that emlearn writes."""
    model = whole_model(density, "float32", "linear")
    arrays = dict(model.arrays)
    for name, array in arrays.items():
        if name.endswith(("offset", "scale")):
            arrays[name] = np.full_like(array, name.endswith("scale"))
        elif array.dtype == np.float32:
            arrays[name] = array.round(6)
    return Model(model.spec, arrays)


def dense_layers(model: Model) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Weights as [input, output], and biases."""
    arrays, layers = tables(model), range(len(model.spec.layers))
    weights = [arrays[f"layer{n}.weight"].T for n in layers]
    return weights, [arrays[f"layer{n}.bias"] for n in layers]


def nothing(model: Model, folder: Path) -> str:
    return "#define PREDICT"


def emlearn(model: Model, folder: Path) -> str:
    shutil.copytree(emlearn_headers, folder, dirs_exist_ok=True)
    code = c_generate_net_loadable(["relu", "relu", "identity"], *dense_layers(model), "net")
    call = "net_regress(inputs, MODEL_INPUTS, outputs, MODEL_OUTPUTS)"
    return f"{code}\n#define PREDICT {call}"


def emx_onnx_cgen(model: Model, folder: Path) -> str:
    nodes, constants, value = [], [], "x"
    for n, (weights, biases) in enumerate(zip(*dense_layers(model), strict=True)):
        constants += map(numpy_helper.from_array, (weights.T, biases), (f"w{n}", f"b{n}"))
        nodes.append(helper.make_node("Gemm", [value, f"w{n}", f"b{n}"], [f"sum{n}"], transB=1))
        nodes.append(helper.make_node("Relu", [f"sum{n}"], [value := f"relu{n}"]))
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width])]
        for name, width in (("x", WIDTHS[0]), ("sum2", WIDTHS[-1]))
    ]
    graph = helper.make_graph(nodes[:-1], "net", *ends, constants)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "net.onnx")
    tool = Path(sys.executable).with_name("emx-onnx-cgen")
    options = ["--model-name=net", "--large-weight-threshold=0", "--large-temp-threshold=0"]
    run_tool([str(tool), "compile", "net.onnx", *options], folder, "check its version")
    return '#include "net.c"\n#define PREDICT net((void *)inputs, (void *)outputs)'


def run(model: Model, board: Board, peer: Peer | None = None) -> tuple[int, int, int]:
    """The network's cost, that of converting inputs and outputs, and the firmware's flash."""
    if model.spec.precision == "float32":  # the peers get the fused multiply-adds of GCC's default
        board = with_flags(board, *board.build.flags, "-ffp-contract=fast")
    with built(model, board) as folder:
        if peer:
            (folder / "model.c").write_text(peer(model, folder) + ADAPTER)
            run_tool(["make", "-sB"], folder, "check the peer's version")
        result = verify_built(model, [ROWS], board, folder)
        if peer is not nothing:
            result.require_agreement()
        return result.cost.network, result.cost.conversion, read_elf(folder / ELF).flash_bytes


def linked_alone(model: Model, board: Board, entry: str) -> tuple[int, int, int]:
    """Bytes that one function needs: in all, in the et_ runtime and in the model's own code."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        sources = [file for file in export_c(model, folder) if file.endswith(".c")]
        flags = ["-O2", "-ffunction-sections", "-fdata-sections", "-nostartfiles"]
        link = [f"-Wl,--gc-sections,-e{entry}", "-o", ELF]
        command = [board.build.compiler, *flags, *board.build.flags, *link, *sources]
        run_tool(command, folder, "check the compiler")
        linked = read_elf(folder / ELF)
    own = ("model_", "run_layers", "describe_")
    glue = sum(size for name, size in linked.functions.items() if name.startswith(own))
    return linked.flash_bytes, linked.runtime_bytes - glue, glue


def with_flags(board: Board, *flags: str) -> Board:
    return replace(board, build=replace(board.build, flags=("-I.", *flags)))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    m4 = load_board("mps2-an386")
    # No emulated M0 board holds the float networks, so an M4 runs the M0's instructions.
    m0 = with_flags(m4, "-mcpu=cortex-m0", "-mthumb")
    int8 = {"int8, 10% of the weights": whole_model(0.1), "int8, dense": whole_model(1)}
    dense = plain_float_model(1)
    contenders = [(f"edgetrain {name}", model, None) for name, model in int8.items()] + [
        ("edgetrain float, 10% of the weights", plain_float_model(0.1), None),
        ("edgetrain float, dense", dense, None),
        ("emlearn float, dense", dense, emlearn),
        ("emx-onnx-cgen float, dense", dense, emx_onnx_cgen),
    ]
    for cpu, board in (("Cortex-M4F", m4), ("Cortex-M0", m0)):
        harness, rows = run(dense, board, nothing)[2], []
        for name, model, peer in contenders:
            network, conversion, flash = run(model, board, peer)
            rows.append(cells(name, network, None if peer else conversion, flash - harness))
        print_table((cpu, "Instructions", "Conversion", "Flash bytes"), rows)
        rows = [
            cells(f"{name}: {entry}", *linked_alone(model, board, entry))
            for name, model in int8.items()
            for entry in ("model_predict_int8", "model_predict")
        ]
        print_table(("Linked alone", "Flash bytes", "Runtime", "Model's code"), rows)
    rows = []
    for name in ("mps2-an386", "microbit", "stm32vldiscovery", "hifive1", "pico", "arduino-mega"):
        board = load_board(name)
        plain = with_flags(board, *board.build.flags, "-DET_REFERENCE")
        costs = (run(model, each)[0] for model in int8.values() for each in (board, plain))
        rows.append(cells(board.cpu, *costs))
    print_table(("Instructions or cycles", "10%", "reference", "dense", "reference"), rows)


if __name__ == "__main__":
    main()
