"""Opens a model bundle, and refuses a damaged or mismatched one by name."""

import hashlib
import io
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np

from earshot.errors import EarshotError
from earshot.features.spectrum import SETTINGS
from earshot.models.manifest import FORMAT_VERSION, MANIFEST_NAME, Manifest, ManifestV1
from earshot.models.network import Network

SHIPPED = Path(__file__).parent / "shipped"
# The largest file, which the default pipeline does not use, is read again when it is needed.
_ON_DEMAND_FILE = "enhancer.tflite"


class _Versioned(msgspec.Struct):
    format_version: int


class Bundle:
    """Pipelines on any threads may share a bundle; each keeps its own streaming state."""

    def __init__(self, directory: str | PathLike[str] | None = None) -> None:
        self.directory = Path(directory or SHIPPED)
        self.manifest = self._read_manifest()
        self._files = {name: self._read_verified_file(name) for name in self.manifest.sha256}
        self._files.pop(_ON_DEMAND_FILE, None)
        self._networks: dict[str, Network] = {}

    def load_network(self, name: str) -> Network:
        """Return the bundle's one instance of `name`.tflite."""
        if name not in self._networks:
            self._networks.setdefault(name, Network(self._get_content(f"{name}.tflite")))
        return self._networks[name]

    def load_array(self, name: str) -> np.ndarray:
        return np.load(io.BytesIO(self._get_content(f"{name}.npy")), allow_pickle=False)

    def get_files(self) -> dict[str, bytes]:
        """Return every file but the manifest, for deriving another bundle."""
        return {name: self._get_content(name) for name in self.manifest.sha256}

    def _read_manifest(self) -> Manifest:
        text = self._read_file(MANIFEST_NAME)
        manifest: Manifest | ManifestV1
        try:
            version = msgspec.json.decode(text, type=_Versioned).format_version
            if version == 1:
                manifest = msgspec.json.decode(text, type=ManifestV1)
            elif version == FORMAT_VERSION:
                manifest = msgspec.json.decode(text, type=Manifest)
            else:
                reason = f"has format {version}, and this Earshot reads 1 to {FORMAT_VERSION}"
                raise self._create_error(MANIFEST_NAME, reason)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._create_error(MANIFEST_NAME, f"is damaged ({error})") from error
        for name, value in SETTINGS.items():
            if manifest.features.get(name) != value:
                reason = f"was made for {name} = {manifest.features.get(name)}, not {value}"
                raise self._create_error(MANIFEST_NAME, reason)
        if manifest.id != manifest.compute_id():
            reason = "is damaged (its id does not match its contents)"
            raise self._create_error(MANIFEST_NAME, reason)
        return manifest.migrate() if isinstance(manifest, ManifestV1) else manifest

    def _read_file(self, name: str) -> bytes:
        try:
            return (self.directory / name).read_bytes()
        except OSError as error:
            raise self._create_error(name, f"cannot be read ({error.strerror})") from error

    def _read_verified_file(self, name: str) -> bytes:
        content = self._read_file(name)
        if hashlib.sha256(content).hexdigest() != self.manifest.sha256[name]:
            raise self._create_error(name, "is damaged (wrong checksum)")
        return content

    def _get_content(self, name: str) -> bytes:
        if name not in self.manifest.sha256:
            raise self._create_error(name, "is not in the manifest")
        return self._files.get(name) or self._read_verified_file(name)

    def _create_error(self, name: str, reason: str) -> EarshotError:
        return EarshotError(f"model bundle {self.directory}: {name} {reason}")
