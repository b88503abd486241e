"""What this process has used, interpreter and compiled code included."""

import re
import sys
from pathlib import Path


def peak_bytes() -> int:
    """The most resident memory so far."""
    if sys.platform == "linux":  # getrusage would count the parent's memory before the exec
        status = Path("/proc/self/status").read_bytes()
        return 1024 * int(re.findall(rb"VmHWM:\s*(\d+)", status)[0])
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
