import pytest

ARM64_PROGRAM = b"\x7fELF".ljust(18, b"\0") + b"\xb7\0"


@pytest.fixture
def pi_tree(tmp_path):
    """Just what marks a directory as the root of a 64-bit Raspberry Pi OS."""
    root = tmp_path / "root"
    for name, content in {
        "usr/lib/os-release": b"ID=debian\nVERSION_CODENAME=trixie\n",
        "usr/bin/dpkg": ARM64_PROGRAM,
        "etc/passwd": b"root:x:0:0::/root:/bin/sh\n",
        "boot/firmware/cmdline.txt": b"console=tty1 rootwait\r\n",
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root
