"""Real servers on loopback, for the demo, the tests and the benchmarks."""

import sys
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
CHART_DIRECTORY = REPOSITORY_ROOT / "charts" / "scheduleset"
SCHEDULESET_CLI = Path(sys.executable).with_name("scheduleset")
VENDOR_CLI = REPOSITORY_ROOT / ".dev" / "vendor" / "bin" / "blobhub"
VENDOR_PYTHON = VENDOR_CLI.with_name("python")


def get_tool_path(name, toolset="tools"):
    return REPOSITORY_ROOT / ".dev" / toolset / "bin" / name
