"""Builds the engine, the two commands and the library for capture into the wheel. It needs Go and a C compiler."""

from __future__ import annotations

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def build(root: str, folder: Path) -> None:
    """Build the engine's files from the checkout at root."""
    if shutil.which("go") is None:
        raise RuntimeError("building kernmeter needs Go (https://go.dev/dl) and a C compiler; its wheel needs neither")
    for name, command, cgo in (
        ("libkernmeter.so", "libkernmeter", "1"),
        ("kernmeter", "kernmeter", "0"),
        ("benchplot", "benchplot", "0"),
    ):
        mode = "c-shared" if cgo == "1" else "default"
        subprocess.run(
            ["go", "build", "-trimpath", "-ldflags=-s -w", f"-buildmode={mode}", "-o", folder / name, f"./cmd/{command}"],
            cwd=root,
            env={**os.environ, "CGO_ENABLED": cgo},
            check=True,
        )
    (folder / "libkernmeter.h").unlink()
    subprocess.run(["scripts/recorder.sh", folder.absolute()], cwd=root, check=True)
    subprocess.run(["scripts/licenses.sh", folder.absolute() / "licenses"], cwd=root, check=True)


class EngineHook(BuildHookInterface):  # type: ignore[type-arg]
    """Hatchling calls this around each build of a wheel."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            build(self.root, Path(self.root, "python", "kernmeter", "_bin"))
            return
        self._folder = tempfile.TemporaryDirectory()
        build(self.root, Path(self._folder.name))
        build_data["force_include"][self._folder.name] = "kernmeter/_bin"
        # ctypes loads the engine, so the wheel fits any version of Python.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
