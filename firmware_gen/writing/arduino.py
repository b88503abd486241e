"""What the exported C needs in order to behave under any Arduino core."""

from firmware_gen.board import BUILT_IN

STORAGE_DRIVER = "et_storage_arduino.cpp"

# A sketch cannot choose the compiler's flags. Most cores fuse multiplies with adds, and the nRF52
# ones compile with -Ofast, under which no input would be found to be NaN.
_EXACT_FLOATS = """\
/* Whatever flags the core chose, floats must round as they do in Python. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__AVR__)
#pragma GCC optimize("O2", "no-fast-math", "fp-contract=off")
#endif

"""


def shipped_for_arduino(*names: str) -> dict[str, str]:
    return {name: (BUILT_IN / "arduino" / name).read_text("utf-8") for name in names}


def for_any_core(files: dict[str, str]) -> dict[str, str]:
    exact = {name: _EXACT_FLOATS * name.endswith(".c") + text for name, text in files.items()}
    return exact | (shipped_for_arduino(STORAGE_DRIVER) if "et_storage.h" in files else {})
