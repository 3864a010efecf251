"""Where a run was made, without anything that names the machine or its user."""

import platform
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pbpbench import __version__

LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn")


@cache
def cpu_model() -> str:
    """With its design, since a virtual machine may give one name to several generations."""
    from llvmlite.binding import get_host_cpu_name

    return f"{_cpu_brand()} ({get_host_cpu_name()})"


def _cpu_brand() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            label, _, value = (part.strip() for part in line.partition(":"))
            if label == "model name":
                return value
    return platform.processor() or platform.machine()


def count_cores() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


@cache
def describe_environment() -> dict[str, Any]:
    return {
        "cpu": cpu_model(),
        "cores": count_cores(),
        "platform": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "libraries": {"pbpbench": __version__} | {name: version(name) for name in LIBRARIES},
    }
