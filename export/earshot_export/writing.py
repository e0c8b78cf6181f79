"""Writes a bundle's files and its manifest."""

import hashlib
import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import numpy as np

from earshot.errors import UsageError
from earshot.models.bundle import Bundle
from earshot.models.manifest import MANIFEST_NAME, Manifest


class _FileList(msgspec.Struct):
    sha256: dict[str, str]


def encode_arrays(arrays: dict[str, np.ndarray]) -> dict[str, bytes]:
    """Return the content of NAME.npy for each array."""
    files = {}
    for name, array in arrays.items():
        np.save(content := io.BytesIO(), array, allow_pickle=False)
        files[f"{name}.npy"] = content.getvalue()
    return files


def check_destination(directory: Path) -> None:
    """Raise UsageError unless `directory` is absent, empty or holds only a bundle."""
    names = {path.name for path in directory.iterdir()} if directory.exists() else set()
    with suppress(OSError, ValueError):
        listed = msgspec.json.decode((directory / MANIFEST_NAME).read_bytes(), type=_FileList)
        names -= {MANIFEST_NAME, *listed.sha256}
    if names:
        raise UsageError(f"{directory} holds {min(names)}, which is no part of a bundle")


def write_bundle(directory: Path, files: dict[str, bytes], manifest: Manifest) -> Manifest:
    """Write `files` and `manifest`, with its checksums and id computed, and return the latter."""
    checksums = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    # The round trip turns integers into the floats that a reader will compute the id from.
    manifest = msgspec.convert(msgspec.to_builtins(manifest) | {"sha256": checksums}, Manifest)
    manifest = msgspec.structs.replace(manifest, id=manifest.compute_id())
    text = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    check_destination(directory)
    directory = directory.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
        staged = Path(temporary_directory, "bundle")
        staged.mkdir()
        for name, content in (files | {MANIFEST_NAME: text}).items():
            (staged / name).write_bytes(content)
        shutil.rmtree(directory)
        staged.rename(directory)
    return manifest


@contextmanager
def open_temporary_bundle(files: dict[str, bytes], manifest: Manifest) -> Iterator[Bundle]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_bundle(Path(temporary_directory, "bundle"), files, manifest)
        yield Bundle(Path(temporary_directory, "bundle"))
