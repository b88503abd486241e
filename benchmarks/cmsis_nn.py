"""What CMSIS-NN takes for a model's convolutions: the same shapes, with weights of no meaning.

Its kernels do the same work whatever the values are. They are linked into our serial firmware.
"""

from pathlib import Path

import numpy as np

from edgetrain.model.model import Model
from edgetrain.ops.conv import Conv
from firmware_gen.board import Board
from firmware_gen.building.tools import run_tool
from firmware_gen.project import built
from firmware_gen.running.verify import verify_built

# Takes the place of model.c.
_PROGRAM = """
#include "arm_nnfunctions.h"
#include "model.h"

static int8_t input[1 << 16], output[1 << 16], weights[1 << 17];
static int32_t scratch[1 << 13], bias[1024], multiplier[1024], shift[1024];
static const cmsis_nn_context context = {.buf = scratch, .size = sizeof scratch};
static const cmsis_nn_per_channel_quant_params scaling = {.multiplier = multiplier, .shift = shift};

int model_set_input(size_t index, float value) { (void)index, (void)value; return 0; }
int model_set_inputs(size_t first, size_t count, const float *values)
{
    (void)count, (void)values;
    for (int n = 0; first == 0 && n < 1024; n++) multiplier[n] = 1 << 30, shift[n] = -7;
    return 0;
}
void model_get_outputs(float outputs[MODEL_OUTPUTS]) { (void)outputs; }
const char *model_label(int index) { (void)index; return ""; }
int model_run(void)
{
CALLS
    return 0;
}
"""


def _dims(n: int, h: int, w: int, c: int) -> str:
    return f"&(cmsis_nn_dims){{.n = {n}, .h = {h}, .w = {w}, .c = {c}}}"


def _call(op: Conv) -> str:
    function = "arm_depthwise_conv_wrapper_s8" if op.is_depthwise else "arm_convolve_wrapper_s8"
    kind = "cmsis_nn_dw_conv_params" if op.is_depthwise else "cmsis_nn_conv_params"
    fields = [
        ".input_offset = 128, .output_offset = -128, .activation = {.min = -128, .max = 127}",
        f".stride = {{.h = {op.stride[0]}, .w = {op.stride[1]}}}, .dilation = {{.h = 1, .w = 1}}",
        f".padding = {{.h = {op.padding[0]}, .w = {op.padding[1]}}}",
        *[".ch_mult = 1"] * op.is_depthwise,
    ]
    arguments = (
        f"&context, &({kind}){{{', '.join(fields)}}}, &scaling, {_dims(1, *op.source)}, input",
        f"{_dims(1 if op.is_depthwise else op.filters, *op.kernel, op.source[2])}, weights",
        f"{_dims(1, 1, 1, op.filters)}, bias, {_dims(1, *op.positions, op.filters)}, output",
    )
    return f"    if ({function}({', '.join(arguments)})) for (;;) {{}}"


def convolution_instructions(model: Model, board: Board, source: Path) -> int:
    """`source` is a checkout of CMSIS-NN."""
    calls = "\n".join(_call(op) for op in model.spec.body if isinstance(op, Conv))
    kernels = sorted(str(path) for path in source.resolve().glob("Source/*/*.c"))
    kernels = [path for path in kernels if not path.endswith(("f16.c", "f32.c"))]
    with built(model, board) as folder:
        (folder / "model.c").write_text(_PROGRAM.replace("CALLS", calls))
        makefile = folder / "Makefile"
        more = f"SOURCES += {' '.join(kernels)}\nCFLAGS += -I{source.resolve()}/Include\n"
        makefile.write_text(makefile.read_text().replace("\nall:", f"\n{more}\nall:", 1))
        run_tool(["make", "-sB"], folder, "check that the folder is CMSIS-NN's")
        row = np.zeros((1, model.spec.schema.inputs), np.float32)
        return verify_built(model, [row], board, folder).cost.network
