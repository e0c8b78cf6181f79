"""The system that Earshot is put on: the running Pi, or an image mounted on a workstation."""

import re
from dataclasses import dataclass
from pathlib import Path

from earshot.errors import EarshotError
from earshot_deploy import tools

SUITE = "trixie"
PYTHON_VERSION = "3.13"
BOOT = "/boot/firmware"
_ELF_MACHINE = slice(18, 20)
_AARCH64 = b"\xb7\x00"


@dataclass(frozen=True)
class Target:
    root: Path = Path("/")

    @property
    def running(self) -> bool:
        return self.root == Path("/")

    @property
    def suite(self) -> str:
        release = self.path("/usr/lib/os-release")
        text = release.read_text() if release.is_file() else ""
        match = re.search(r"^VERSION_CODENAME=\"?(\w+)", text, re.MULTILINE)
        return match[1] if match else "unknown"

    def path(self, target_path: str | Path) -> Path:
        return self.root / Path(target_path).relative_to("/")

    def run(self, *arguments: str | Path) -> str:
        """Run a program of the target's, free of the caller's Python and PATH settings."""
        enter = () if self.running else ("chroot", self.root)
        clean = ("/usr/bin/env", "-u", "PYTHONPATH", "-u", "PYTHONHOME", "-u", "TMPDIR")
        settings = ("PATH=/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND=noninteractive")
        try:
            return tools.run(*enter, *clean, *settings, *arguments)
        except EarshotError as error:
            cause = str(error).partition(": ")[2]
            raise EarshotError(f"{Path(arguments[0]).name} failed: {cause}") from None

    def require_supported(self) -> None:
        if error_message := self._check_system():
            raise EarshotError(f"{error_message}; nothing was changed")

    def _check_system(self) -> str | None:
        requirement = "Earshot needs 64-bit Raspberry Pi OS Trixie"
        if self.suite != SUITE:
            return f"{requirement}, and this system's release is {self.suite}"
        # A 32-bit Raspberry Pi OS runs on a 64-bit kernel, so `uname` cannot identify it.
        with self.path("/usr/bin/dpkg").open("rb") as program:
            if program.read(64)[_ELF_MACHINE] != _AARCH64:
                return f"{requirement}, and this system's programs are not for 64-bit Arm"
        if not self.path(f"{BOOT}/cmdline.txt").is_file():
            return f"{requirement}, and this system has no {BOOT}/cmdline.txt"
        return None
