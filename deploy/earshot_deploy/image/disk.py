"""A disk image as a file: its two partitions, and the files on the FAT one."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from earshot.errors import EarshotError
from earshot_deploy import tools

_SECTOR_BYTES = 512
_LAYOUTS = (["c", "83"], ["b", "83"], ["e", "83"])  # some FAT, then Linux


@dataclass(frozen=True)
class Disk:
    path: Path
    boot_offset: int
    root_offset: int

    @classmethod
    def open(cls, path: Path) -> "Disk":
        error_prefix = "the input is not a Raspberry Pi OS image"
        try:
            table = json.loads(tools.run("sfdisk", "--json", path))["partitiontable"]
        except EarshotError:
            raise EarshotError(f"{error_prefix}: it has no partition table") from None
        partitions = table.get("partitions", [])
        if [partition["type"] for partition in partitions] not in _LAYOUTS:
            raise EarshotError(f"{error_prefix}: it needs one FAT and then one Linux partition")
        boot, root = partitions
        if (root["start"] + root["size"]) * _SECTOR_BYTES > path.stat().st_size:
            raise EarshotError("the input image is cut short; download it again")
        return cls(path, boot["start"] * _SECTOR_BYTES, root["start"] * _SECTOR_BYTES)

    def grow_root_partition(self, more_mib: int) -> None:
        """The disk's id stays, since cmdline.txt and fstab find the partitions by it."""
        os.truncate(self.path, self.path.stat().st_size + (more_mib << 20))
        tools.run("sfdisk", "--no-reread", "--no-tell-kernel", "-N2", self.path, stdin=",+")

    def list_boot_files(self) -> set[str]:
        return {
            line.removeprefix("::/") for line in self._run_mtools("mdir", "-b", "::").splitlines()
        }

    def copy_from_boot(self, name: str, directory: Path) -> None:
        self._run_mtools("mcopy", "-n", f"::{name}", directory)

    def copy_to_boot(self, file: Path) -> None:
        self._run_mtools("mcopy", "-o", file, f"::{file.name}")

    def _run_mtools(self, program: str, *arguments: str | Path) -> str:
        # mtools, because WSL and many containers cannot mount FAT.
        image = f"{self.path}@@{self.boot_offset}"
        return tools.run(program, "-i", image, *arguments, env={"MTOOLS_SKIP_CHECK": "1"})
