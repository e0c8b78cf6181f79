"""Finds and erases the passwords in a config file, which need not be valid TOML.

Erasing keeps the byte length, so that the file's own disk blocks can be overwritten.
"""

import codecs
import re
import tomllib
from collections.abc import Container, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

_HEADER_OR_KEY = re.compile(
    r"""^\ufeff?[ \t]*\[+[ \t]*(?P<table>\w+)"""
    r"""|\b(?P<key>\w+)["']?(?:[ \t]*[=:][ \t]*|[ \t]+(?=["'\u201c]))""",
    re.MULTILINE,
)
_STRING = re.compile(
    r'''(?>"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\[^\n]|[^"\\\n])*"|'[^'\n]*')'''
    r"(?=[ \t]*(?:[#,}\r\n]|\Z))",
    re.DOTALL,
)
_REST_OF_LINE = re.compile(r"[^\r\n]*")
# The password of a URL's login, or a query or path parameter that cameras use for one.
_URL_SECRET = re.compile(
    r"""\A\W*\w+://[^/:]*:(?P<login>.+)@"""
    r"""|[?&/_](?:password|passwd|pass|pwd|token)=(?P<parameter>.+?)"""
    r"""(?=&|_channel=|#insecure|["']{0,5}\Z)""",
    re.IGNORECASE,
)
_URL_START = re.compile(r"[^\w\n]{0,3}\w{1,8}://")


class Assignment(NamedTuple):
    table: str
    key: str  # lower case; "password" for any misspelling of it
    value: str | None  # None unless it is a valid TOML string
    span: tuple[int, int]  # of the value, quotes included
    is_comment: bool


def find_assignments(content: bytes) -> list[Assignment]:
    """Return every assignment of a string, a password or a URL."""
    return list(_scan(_decode(content)[0]))


def erase_passwords(content: bytes, only: Container[str] | None = None) -> bytes:
    """Erase every password, or those in `only`.

    A valid string becomes "". A password in a URL becomes asterisks, and so does an invalid
    value, which therefore stays a syntax error until it is typed again.
    """
    text, encoding, errors = _decode(content)

    def fill(secret: str, character: str) -> str:
        return character * (len(secret.encode(encoding, errors)) // len("*".encode(encoding)))

    def mask(secret: str) -> str:
        return fill(secret, "*") if only is None or secret in only else secret

    parts, position = [], 0
    for assignment in _scan(text):
        start, end = assignment.span
        value = text[start:end]
        if assignment.key != "password":
            value = replace_url_secrets(value, map(mask, find_url_secrets(value)))
        elif assignment.value is None:
            value = value if assignment.is_comment else mask(value)
        elif assignment.value and (only is None or assignment.value in only):
            value = '""' + fill(value, " ")[2:]
        parts += [text[position:start], value]
        position = end
    return "".join([*parts, text[position:]]).encode(encoding, errors)


def find_url_secrets(url: str) -> list[str]:
    return [url[start:end] for start, end in _find_secret_spans(url)]


def replace_url_secrets(url: str, replacements: Iterator[str]) -> str:
    parts, position = [], 0
    for start, end in _find_secret_spans(url):
        parts += [url[position:start], next(replacements)]
        position = end
    return "".join([*parts, url[position:]])


def is_masked(secret: str) -> bool:
    return not secret.strip("*")


def _find_secret_spans(url: str) -> list[tuple[int, int]]:
    matches = _URL_SECRET.finditer(url) if _URL_START.match(url.lstrip()) else ()
    return [match.span(match.lastgroup or 0) for match in matches]


def _decode(content: bytes) -> tuple[str, str, str]:
    """Return the text, and the encoding and error handler that restore its bytes.

    The loader rejects UTF-16, but Notepad can save it, and its passwords are just as readable.
    """
    boms = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    encoding = "utf-8" if len(content) % 2 else boms.get(content[:2], "utf-8")
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    return content.decode(encoding, errors), encoding, errors


def _scan(text: str) -> Iterator[Assignment]:
    text = re.sub(r"\r(?!\n)", "\n", text)  # keeps every offset
    table, position = "", 0
    while match := _HEADER_OR_KEY.search(text, position):
        position = match.end()
        if match["table"]:
            table = match["table"].lower()
            continue
        key = "password" if _is_password_key(match["key"].lower()) else match["key"].lower()
        value = _STRING.match(text, position)
        if not value and (key == "password" or _URL_START.match(text, position)):
            value = _REST_OF_LINE.match(text, position)
        if value and value[0]:
            line = text[text.rfind("\n", 0, position) + 1 : position]
            is_comment = line.lstrip("\ufeff \t").startswith("#")
            yield Assignment(table, key, _parse_string(value[0]), value.span(), is_comment)
            position = value.end()


def _is_password_key(key: str) -> bool:
    is_similar = SequenceMatcher(None, key[:30], "password").ratio() > 0.7
    return is_similar or key in ("pass", "pwd", "pw", "secret") or "passw" in key


def _parse_string(source: str) -> str | None:
    try:
        value = tomllib.loads(f"value = {source.encode().decode()}")["value"]
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, str) else None
