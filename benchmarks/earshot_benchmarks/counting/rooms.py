"""Rooms with a response for each of several talker positions and one microphone."""

from collections import defaultdict
from functools import cache

import numpy as np

from earshot_training.corpus.split import Split
from earshot_training.mixing.rooms import align_response, simulate_responses

POSITION_COUNT = 4
_SIMULATED_ROOM_COUNT = 12
_MAX_REFLECTION_ORDER = 30

Room = list[np.ndarray]


def collect_measured_rooms(split: Split) -> list[Room]:
    """Return each room, by source and label, that has at least `POSITION_COUNT` responses."""
    rooms: dict[tuple[str, str], Room] = defaultdict(list)
    for clip in split.of_kind("rir"):
        if clip.label != "next_room":
            rooms[clip.source, clip.label].append(align_response(split.audio(clip)))
    return [room for room in rooms.values() if len(room) >= POSITION_COUNT]


@cache
def simulate_rooms() -> list[Room]:
    """Return rooms of a home, by the image-source method, with an RT60 of 0.2 to 0.7 s."""
    rng, rooms = np.random.default_rng(12), []
    for _ in range(_SIMULATED_ROOM_COUNT):
        size_m = rng.uniform([3, 3, 2.4], [8, 6, 3.2])
        rt60_s = rng.uniform(0.2, 0.7)
        sources_m = [
            np.append(size_m[:2] * rng.uniform(0.1, 0.9, 2), rng.uniform(1.1, 1.7))
            for _ in range(POSITION_COUNT)
        ]
        microphone_m = size_m * rng.uniform(0.05, 0.95, 3)
        rooms.append(
            simulate_responses(size_m, rt60_s, sources_m, microphone_m, _MAX_REFLECTION_ORDER)
        )
    return rooms
