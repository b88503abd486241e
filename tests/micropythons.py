"""Running an exported module: in MicroPython, or in this Python without viper."""

import ast
import re
import sys

import numpy as np

from firmware_gen.writing.micropython import micropython_module
from tests.chips import run


def without_viper(module):
    """The same loops as plain Python."""
    module = re.sub(r"@micropython.viper\n|import micropython\n", "", module)
    return re.sub(r": ptr\d+", "", module)


def answers(model, script, data, folder, python="micropython"):
    """What `script` leaves in `found`, given the module `model` and the float32 array `data`."""
    module = micropython_module(model)
    (folder / "model.py").write_text(module if python != sys.executable else without_viper(module))
    (folder / "data").write_bytes(np.asarray(data, "<f4").tobytes())
    start = 'import model\nfrom array import array\ndata = array("f", open("data", "rb").read())\n'
    bits = 'bits = lambda result: result and (result[0], list(bytes(array("f", result[1]))))\n'
    (folder / "main.py").write_text(f"{start}{bits}{script}\nprint(found)\n")
    return ast.literal_eval(run(python, "main.py", cwd=folder).decode())
