"""16 kHz mono sound files, written atomically."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from earshot.cli.reports.outputs import open_output
from earshot.sample_grid import SAMPLE_RATE

# (subtype, container). 24 bits, because an output keeps the recording's own level, however low.
AUDIO_FORMATS = {
    ".wav": ("PCM_24", "WAV"),
    ".flac": ("PCM_24", "FLAC"),
    ".aiff": ("PCM_24", "AIFF"),
    ".ogg": ("VORBIS", "OGG"),
    ".opus": ("OPUS", "OGG"),
    ".mp3": ("MPEG_LAYER_III", "MP3"),
}


@contextmanager
def open_audio_output(path: Path) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends samples. The suffix of `path` selects the format."""
    subtype, container = AUDIO_FORMATS[path.suffix.lower()]
    try:
        with (
            open_output(path) as file,
            # By descriptor: a Python file object's errors are lost in libsndfile's callbacks.
            soundfile.SoundFile(
                file.fileno(), "w", SAMPLE_RATE, 1, subtype, format=container, closefd=False
            ) as sound_file,
        ):
            yield sound_file.write
    except soundfile.LibsndfileError as error:
        raise OSError(f"{str(path)!r} cannot be written: is the disk full?") from error
