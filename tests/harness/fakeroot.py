"""A tree of /sys, /proc and /dev files for --path.rootfs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path


class FakeRoot:
    """Names are as the exporter sees them: "/sys/class/..."."""

    def __init__(self, path: Path):
        self.path = path
        self.flag = f"--path.rootfs={path}"
        for name in ("sys", "proc", "dev"):
            self.mkdir(name)

    def __truediv__(self, name: str) -> Path:
        return self.path / name.lstrip("/")

    def mkdir(self, name: str) -> None:
        (self / name).mkdir(parents=True, exist_ok=True)

    def write(self, name: str, content: str | bytes | int) -> None:
        """Writes in place, so that a descriptor kept open sees it and never sees an empty file."""
        text = f"{content}\n" if isinstance(content, int) else content
        self.mkdir(os.path.dirname(name))
        with open(os.open(self / name, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
            file.write(text.encode() if isinstance(text, str) else text)
            file.truncate()

    def write_all(self, folder: str, files: Mapping[str, str | bytes | int]) -> None:
        for name, content in files.items():
            self.write(f"{folder}/{name}", content)

    def link(self, name: str, target: str) -> None:
        """A relative link, as sysfs has them."""
        self.mkdir(os.path.dirname(name))
        (self / name).symlink_to(os.path.relpath(self / target, (self / name).parent.resolve()))

    def add_gpu(
        self,
        device: str = "ff9a0000.gpu",
        driver: str = "panfrost",
        compatible: str = "arm,mali-t860",
        minor: int = 128,
    ) -> str:
        """A platform device bound to a DRM driver, with no device node. Returns its folder."""
        folder = f"/sys/devices/platform/{device}"
        driver_folder = f"/sys/bus/platform/drivers/{driver}"
        node = f"{folder}/drm/renderD{minor}"
        self.write(f"{folder}/of_node/compatible", f"{compatible}\0")
        self.write(f"{folder}/uevent", f"DRIVER={driver}\nOF_COMPATIBLE_0={compatible}\n")
        self.write(f"{node}/dev", f"226:{minor}\n")
        self.link(f"{driver_folder}/{device}", folder)
        self.link(f"{folder}/driver", driver_folder)
        self.link(f"/sys/bus/platform/devices/{device}", folder)
        self.link(f"{node}/device", folder)
        self.link(f"/sys/class/drm/renderD{minor}", node)
        return folder
