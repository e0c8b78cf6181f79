"""Expands directories into the recordings that they hold."""

import os
from collections.abc import Iterable
from pathlib import Path

from earshot.cli.options import resolve_input_path
from earshot.formatting import escape_unprintable

_MEDIA_EXTENSIONS = """
    3g2 3ga 3gp 3gpp aac ac3 aif aifc aiff amr ape asf au avi awb bwf caf dav dts eac3 flac flv gsm
    m2ts m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpeg mpg mts mxf oga ogg ogv opus rf64 snd sph spx ts
    tta voc w64 wav wave weba webm wma wmv wv
"""
MEDIA_SUFFIXES = frozenset(f".{extension}" for extension in _MEDIA_EXTENSIONS.split())


class InputFiles:
    """The named files, and the audio and video files under the named directories, sorted by name.

    Hidden entries and `excluded_directory` are ignored. Symbolic links are followed, and each
    directory is listed once.
    """

    def __init__(self, arguments: Iterable[str], excluded_directory: Path | None = None) -> None:
        self.paths: list[str] = []
        self.skipped_paths: list[str] = []
        self.error_messages: list[str] = []
        for argument in map(resolve_input_path, arguments):
            if not os.path.isdir(argument):  # noqa: PTH112 (Path("") is the working directory)
                self.paths.append(argument)
                continue
            previous_counts = len(self.paths), len(self.error_messages)
            visited = {os.path.realpath(excluded_directory)} if excluded_directory else set()
            self._add_directory(argument, visited)
            if (len(self.paths), len(self.error_messages)) == previous_counts:
                self._add_error(argument, "holds no audio or video file")

    def _add_directory(self, directory: str, visited: set[str]) -> None:
        visited.add(os.path.realpath(directory))
        try:
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        except OSError as error:
            self._add_error(directory, f"cannot be read ({error.strerror})")
            return
        for entry in entries:
            if entry.name.startswith("."):
                continue
            path = Path(entry.path)
            if os.path.isdir(path):  # noqa: PTH112 (before 3.14, Path's raises PermissionError)
                if os.path.realpath(path) not in visited:
                    self._add_directory(entry.path, visited)
            elif path.suffix.lower() in MEDIA_SUFFIXES and not _is_special_file(entry):
                self.paths.append(entry.path)
            else:
                self.skipped_paths.append(entry.path)

    def _add_error(self, directory: str, reason: str) -> None:
        self.error_messages.append(f"{escape_unprintable(directory)} {reason}")


def _is_special_file(entry: os.DirEntry[str]) -> bool:
    """Opening a FIFO would block. A broken link is not special, so that reading reports it."""
    return os.path.exists(entry) and not os.path.isfile(entry)  # noqa: PTH110, PTH113
