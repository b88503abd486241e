"""What a timing was made on."""

import platform
import re
from pathlib import Path

import llvmlite.binding


def processor_name() -> str:
    """Linux's name for it, and the compiler's, since a virtual machine may hide the model."""
    stated = re.search(r"^(?:model name|Model)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return f"{stated[1] if stated else platform.machine()} ({llvmlite.binding.get_host_cpu_name()})"
