"""Generates the inputs: room noise and speech, with one scream in each 40 s."""

from pathlib import Path

import numpy as np
import soundfile

from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.demo import sounds
from earshot_benchmarks.files.video import write_video

_SHORT_FILE_S = 3
# A second video, this many times shorter, shows whether memory grows with the duration.
_VIDEO_RATIO = 60


def write_inputs(directory: Path, file_count: int, video_minutes: int) -> dict[str, list[Path]]:
    """Return the paths of each workload, by its label."""
    man, woman = sounds.speech(), sounds.speech(voice="en-us+f3")
    samples = sounds.scene(40, [20], [(0, man), (6, woman), (12, man), (28, woman), (34, man)])

    def write_wav(name: str, start_s: int, duration_s: int) -> Path:
        indices = np.arange(duration_s * SAMPLE_RATE) + start_s * SAMPLE_RATE
        soundfile.write(directory / name, samples[indices % len(samples)], SAMPLE_RATE)
        return directory / name

    inputs = {
        "1 s WAV": [write_wav("second.wav", 0, 1)],
        f"{file_count:,} WAVs of {_SHORT_FILE_S} s": [
            write_wav(f"{index}.wav", index * _SHORT_FILE_S, _SHORT_FILE_S)
            for index in range(file_count)
        ],
    }
    for duration_s in (60 * video_minutes // _VIDEO_RATIO, 60 * video_minutes):
        path = write_video(directory / f"{duration_s}.mkv", samples, duration_s)
        inputs[f"Video of {duration_s / 60:.3g} min"] = [path]
    return inputs
