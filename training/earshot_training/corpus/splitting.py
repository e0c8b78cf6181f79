"""Assigns clips to train, val and test, so that no person or recording is in two of them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from earshot_training.corpus.inspection import InspectedClip, find_duplicates, format_path
from earshot_training.corpus.manifest import SPLITS, Clip

SPLIT_FRACTIONS = {"train": 0.6, "val": 0.2, "test": 0.2}
Group = list[InspectedClip]


def split_by_group(
    inspected: Sequence[InspectedClip],
    log_message: Callable[[str], None],
    sound_labels: Sequence[str] = (),
) -> list[Clip]:
    """Splits that the user gave are kept, unless they leak or leave a split empty."""
    groups = _merge_groups(inspected, log_message)
    given = [_get_given_split(group, log_message) for group in groups]
    empty = [] if "" in given else [split for split in SPLITS[1:] if split not in given]
    options = [
        SPLITS if not split else ("train", *empty) if split == "train" else (split,)
        for split in given
    ]
    weights: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    clips = []
    for group, allowed in sorted(zip(groups, options, strict=True), key=_get_assignment_order):
        stratum_weights = weights[min(_get_stratum(each.clip, sound_labels) for each in group)]
        fill_ratios = {name: stratum_weights[name] / SPLIT_FRACTIONS[name] for name in allowed}
        split = min(fill_ratios, key=fill_ratios.__getitem__)
        for each in group:
            weights[_get_stratum(each.clip, sound_labels)][split] += _get_weight(each)
            clips.append(replace(each.clip, split=split, group=group[0].clip.group))
    return clips


def _merge_groups(
    inspected: Sequence[InspectedClip], log_message: Callable[[str], None]
) -> list[Group]:
    """Copies of one sound join their groups. A sound filed as a scream and as none is dropped."""
    duplicate_sets, group_sets = (
        DisjointSet(range(len(inspected))),
        DisjointSet(each.clip.group for each in inspected),
    )
    for one, other in find_duplicates(inspected):
        duplicate_sets.merge(one, other)
        group_sets.merge(inspected[one].clip.group, inspected[other].clip.group)
    groups: dict[str, Group] = defaultdict(list)
    for indices in duplicate_sets.subsets():
        duplicates = [inspected[index] for index in sorted(indices)]
        names = ", ".join(format_path(each.clip) for each in duplicates)
        if len({each.clip.kind == "scream" for each in duplicates}) > 1:
            log_message(f"left out, as one sound is given as a scream and as none: {names}")
            continue
        if len(duplicates) > 1:
            log_message(f"duplicates, kept in one split: {names}")
        for each in duplicates:
            groups[group_sets[each.clip.group]].append(each)
    return list(groups.values())


def _get_given_split(group: Group, log_message: Callable[[str], None]) -> str:
    members = {each.clip.split: each.clip for each in group}
    given = [split for split in SPLITS if split in members]
    if len(given) > 1:
        locations = " and ".join(f"{format_path(members[split])} ({split})" for split in given)
        log_message(
            f"leak between splits: {locations} share a group or audio; all go to {given[0]}"
        )
    return given[0] if given else ""


def _get_assignment_order(pair: tuple[Group, Sequence[str]]) -> tuple[int, float, bytes]:
    """Order groups with a fixed split first, then by descending weight, then by a hash."""
    group, allowed = pair
    digest = hashlib.sha256(group[0].clip.group.encode(errors="surrogateescape")).digest()
    return len(allowed), -int(sum(map(_get_weight, group))).bit_length(), digest


def _get_stratum(clip: Clip, sound_labels: Sequence[str]) -> str:
    """Each stratum is split separately. Screams sort first, so they decide a mixed group."""
    if clip.kind == "scream":
        return ""
    matches = [labels for labels in sound_labels if re.search(labels, f"{clip.kind}/{clip.label}")]
    return clip.kind + clip.sex * (clip.kind == "speech") + "".join(matches[:1])


def _get_weight(inspected: InspectedClip) -> float:
    return 1 if inspected.clip.kind in ("scream", "speech", "rir") else inspected.duration_s
