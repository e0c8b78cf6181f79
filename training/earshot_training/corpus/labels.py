"""What the upstream labels imply."""

import re

from earshot_training.corpus.manifest import Clip
from earshot_training.recipe import Category, SoundRecipe

_MAY_HOLD_VOICES = re.compile(
    "child|kid|playground|carousel|crowd|cafe|coffee|station|office|street|city|restaurant|bar$"
    "|conversation|library|market|village|church$|temple|laboratory|radio|inside_a_train|inflight"
    "|construction|party|cheer|laugh|sing(er|ing_[vf])|mermaid|baby|traffic|road|choir|beatbox"
    "|^home$|television|speech"
)
_INSTRUMENTAL = re.compile(
    "guitar|cello|clarinet|flute|oboe|orchestra|organ|piano|ragtime|sax|trumpet|violin|vibe"
    "|vibraphone|waltz|sugar_plum|instrument"
)


def holds_sound(clip: Clip, sound: Category) -> bool:
    """Return whether `sound.labels` matches the clip's "kind/label"."""
    return _matches(sound.labels, clip)


def may_hold_sound(clip: Clip, sound: SoundRecipe) -> bool:
    """Return whether an alert on `clip` is no false alarm. True wherever `holds_sound` is."""
    return holds_sound(clip, sound) or _matches(sound.ambiguous_labels, clip)


def is_voiceless(clip: Clip) -> bool:
    """Return whether `clip` is an example of nobody talking."""
    if clip.kind == "music":
        return bool(_INSTRUMENTAL.search(clip.label))
    return clip.kind in ("noise", "event") and not _MAY_HOLD_VOICES.search(clip.label)


def _matches(pattern: str, clip: Clip) -> bool:
    return bool(pattern and re.search(pattern, f"{clip.kind}/{clip.label}"))
