"""What pip calls to build the wheel. `cargo xtask dist` does the work."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path


class UnsupportedOperation(Exception):
    """Tells the caller to build a wheel straight from the checkout."""


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Return the wheel's name. The setting `tree` names a tree that is built."""
    if shutil.which("cargo") is None:
        raise SystemExit("mpir is built with Rust, and there is no `cargo` on PATH")
    command = ["cargo", "xtask", "dist", "--only", "wheel", "--into", wheel_directory]
    if config_settings and "tree" in config_settings:
        command += ["--tree", config_settings["tree"]]
    return Path(subprocess.check_output(command, text=True).rstrip("\n")).name


def build_sdist(
    sdist_directory: str, config_settings: dict[str, str] | None = None
) -> str:
    """The repository is the only source distribution."""
    raise UnsupportedOperation
