"""Reads the config file and applies flags. No error message repeats a password."""

import io
import os
import re
import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from earshot.config.paths import SERVICE_USER_HINT, SYSTEM_CONFIG, get_default_config_path
from earshot.config.schema import Config
from earshot.errors import UsageError

MAX_CONFIG_BYTES = 65_536
# Other accepted spellings, and the dotted key that each stands for.
_ALIASES = {"microphone": "audio", "audio.name": "audio.device"}
# What other programs call a key; used only to suggest the valid one.
_SYNONYMS = {"host": "url", "broker": "url", "server": "url", "port": "url", "input": "url"}


def load_config(
    path: str | PathLike[str] | None = None, overrides: dict[str, Any] | None = None
) -> Config:
    """Read `path`, or the default file if it exists.

    `overrides` maps dotted keys such as "mqtt.url" to flag values; None values are skipped.
    Overriding "audio.url" or "audio.device" replaces the file's sources.
    """
    file = Path(path or get_default_config_path())
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        if path or not isinstance(error, FileNotFoundError):
            is_services = file == SYSTEM_CONFIG and isinstance(error, PermissionError)
            hint = f"; {SERVICE_USER_HINT}" if is_services else ""
            raise UsageError(f"cannot read the config {file}: {error.strerror}{hint}") from None
        content = b""
    if len(content) > MAX_CONFIG_BYTES:
        raise UsageError(f"{file} is over {MAX_CONFIG_BYTES} bytes, the limit for a config")
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{file}: line {line} is not UTF-8; save the file as UTF-8") from None
    config = parse_config(text, str(file), file.absolute().parent)
    return _apply_overrides(config, overrides or {})


def parse_config(text: str, file_name: str = "config", directory: Path = Path()) -> Config:
    """`file_name` prefixes error messages, and relative paths start at `directory`."""
    text = io.StringIO(text.removeprefix("\ufeff"), newline=None).read()  # universal newlines
    try:
        table = _normalize(tomllib.loads(text), inspect.type_info(Config), directory)
        return msgspec.convert(table, Config, strict=False)  # accepts "70" for a number
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file_name}: {_describe_syntax_error(text, str(error))}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file_name}: {error}") from None


def list_valid_keys() -> list[str]:
    """Return every table and dotted key. NAME stands for a sound's name."""
    keys = []
    for field in msgspec.structs.fields(Config):
        keys.append(field.name)
        match inspect.type_info(field.type):
            case inspect.StructType(fields=fields):
                prefix = field.name
            case inspect.VarTupleType(item_type=inspect.StructType(fields=fields)):
                prefix = field.name
            case inspect.DictType(value_type=inspect.StructType(fields=fields)):
                prefix = f"{field.name}.NAME"
            case _:
                continue
        keys += [f"{prefix}.{each.name}" for each in fields]
    return keys


def _apply_overrides(config: Config, overrides: dict[str, Any]) -> Config:
    table = msgspec.to_builtins(config)
    for dotted_key, value in overrides.items():
        if value is None:
            continue
        section, _, key = dotted_key.rpartition(".")
        if section == "audio" and key in ("url", "device"):
            # The file's login belongs to the file's URL, and must not go to another host.
            table["audio"] = {"channel": table.get("audio", {}).get("channel")}
            table["source"] = ()
        (table.setdefault(section, {}) if section else table)[key] = value
    try:
        return msgspec.convert(table, Config)
    except ValueError as error:
        raise UsageError(f"command line: {error}") from None


def _normalize(value: Any, expected: inspect.Type, directory: Path, prefix: str = "") -> Any:
    """Fold letter case, treat "" as unset, resolve paths, and reject unknown keys and choices."""
    match expected, value:
        case inspect.UnionType(types=types), _:
            return None if value == "" else _normalize(value, types[0], directory, prefix)
        case inspect.StructType() | inspect.DictType(), dict():
            return _normalize_table(value, expected, directory, prefix)
        case inspect.VarTupleType(item_type=item_type), list():
            return [_normalize(item, item_type, directory, prefix) for item in value]
        case inspect.VarTupleType(), dict():
            raise ValueError(f"write [[{prefix[:-1]}]], with double brackets")
        case inspect.LiteralType(values=choices), _:
            if (choice := str(value).strip().lower()) not in choices:
                listed = " or ".join(f'"{each}"' for each in choices)
                raise ValueError(f"{prefix[:-1]} must be {listed}, not {value!r}")
            return choice
        case inspect.Metadata(), str():
            return str(directory / os.path.expanduser(value))  # noqa: PTH111 (Path's can raise)
    return value


def _normalize_table(
    table: dict[str, Any], expected: Any, directory: Path, prefix: str
) -> dict[str, Any]:
    normalized: dict[str, Any] = {}
    for typed_key, value in table.items():
        key = typed_key.lower()
        key = _ALIASES[prefix + key].removeprefix(prefix) if prefix + key in _ALIASES else key
        if isinstance(expected, inspect.StructType):
            value_type = next((each.type for each in expected.fields if each.name == key), None)
        else:
            value_type = expected.value_type
        if value_type is None:
            raise ValueError(_describe_unknown_key(prefix, typed_key))
        if key in normalized and value == {}:
            continue  # such as the empty [microphone] of a card that now has [audio]
        if normalized.get(key, {}) != {}:
            raise ValueError(f"{prefix + key!r} is set twice, once as {typed_key!r}")
        normalized[key] = _normalize(value, value_type, directory, f"{prefix}{key}.")
    return normalized


def _describe_unknown_key(prefix: str, typed_key: str) -> str:
    from difflib import SequenceMatcher

    name = _SYNONYMS.get(typed_key.lower(), typed_key.lower())
    section = prefix.partition(".")[0]

    def compute_similarity(key: str) -> float:
        is_same_section = key.rpartition(".")[0].partition(".")[0] == section
        return SequenceMatcher(None, name, key.rpartition(".")[2]).ratio() + 0.2 * is_same_section

    nearest = max(list_valid_keys(), key=compute_similarity)
    return f"unknown key {prefix + typed_key!r}; the nearest valid key is {nearest!r}"


def _describe_syntax_error(text: str, message: str) -> str:
    """Name the line by number only, since it may contain a password."""
    position = re.search(r"at line (\d+)", message)
    line_number = int(position[1]) if position else len(text.rstrip().split("\n"))
    line = text.split("\n")[line_number - 1]
    if re.search("[\u2018\u2019\u201c\u201d\u201e\xab\xbb]", line):
        return f'line {line_number} has curly quotes; type straight ones (") instead'
    if "\xa0" in line:
        return f"line {line_number} has a no-break space; type a plain one instead"
    if line.startswith("```"):
        return f"line {line_number} is a Markdown code fence; remove the lines of backticks"
    reason = re.sub(r" \(at .*\)$", "", message)
    if reason == "Invalid value":
        reason += "; text goes in straight quotes, and true and false in lower case"
    return f"line {line_number}: {reason}"
