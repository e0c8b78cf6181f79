"""Reads a corpus that is laid out as directories: scream/, noise/, speech/female/ and so on."""

from pathlib import Path

from earshot.errors import UsageError
from earshot_training.corpus.manifest import (
    KINDS,
    SEXES,
    SPLITS,
    Clip,
    normalize_keyword,
    normalize_label,
)

_IGNORED_NAMES = ("thumbs.db", "desktop.ini", "__macosx")


def read_directories(root: Path) -> list[Clip]:
    """Files directly in `root`, such as notes, are ignored."""
    files = (path.relative_to(root) for path in list_files(root))
    return [_parse_path(root, path) for path in files if len(path.parts) > 1]


def list_files(directory: Path, ancestors: frozenset[Path] = frozenset()) -> list[Path]:
    """Follow symbolic links, except those that point to one of `ancestors`."""
    if (resolved := directory.resolve()) in ancestors:
        return []
    files = []
    for path in sorted(directory.iterdir()):
        if not path.name.startswith(".") and path.name.lower() not in _IGNORED_NAMES:
            files += list_files(path, ancestors | {resolved}) if path.is_dir() else [path]
    return files


def _parse_path(root: Path, path: Path) -> Clip:
    directories = list(path.parent.parts)

    def pop_keyword(allowed: tuple[str, ...]) -> str:
        name = normalize_keyword(directories[0]) if directories else ""
        if name in allowed and name:
            del directories[0]
            return name
        return ""

    split, kind = pop_keyword(SPLITS), pop_keyword(KINDS)
    if not kind:
        raise UsageError(
            f"{root / path} is in none of the directories {', '.join(KINDS)};"
            " a sound that only resembles a scream belongs in event"
        )
    split = split or pop_keyword(SPLITS)
    has_voice = kind in ("scream", "speech")
    sex = pop_keyword(SEXES) if has_voice else ""
    # The next directory is the speaker of a voice, and otherwise the label.
    group = f"{sex}/{directories[0].casefold()}" if directories and has_voice else path.as_posix()
    label = normalize_label(directories[0]) if directories and not has_voice else kind
    return Clip(root / path, kind, label, split, group, sex)
