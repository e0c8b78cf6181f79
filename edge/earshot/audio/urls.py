"""Stream URLs: validation, credentials and redaction."""

import re
from urllib.parse import quote, unquote_to_bytes

from earshot.errors import UsageError

SCHEMES = ("rtsp", "rtsps", "http", "https")
# Appended to a URL, it turns off the verification of the server's certificate.
INSECURE_FRAGMENT = "#insecure"

# The credentials end at the last "@" before the path, so a password may hold "@", "#" or "?".
_URL = re.compile(
    r"(?P<scheme>[a-z]+)://(?:(?P<credentials>[^/]*)@)?"
    r"(?P<host>(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?)(?P<path>[/?#][^@\x00-\x1f]*)?",
    re.I,
)


def is_stream_url(location: str) -> bool:
    """Return whether `location` has the form of a URL, with any scheme."""
    return bool(re.match(r"\s*[A-Za-z][A-Za-z0-9+]+://", location))


def redact_url(url: str) -> str:
    """Return the scheme, host and port alone: cameras also take secrets in the path and query."""
    match = _URL.fullmatch(url.strip())
    return f"{match['scheme'].lower()}://{match['host']}" if match else "an invalid URL"


def build_url(url: str, username: str | None = None, password: str | None = None) -> str:
    """Validate `url` and return it with encoded credentials. The arguments override its own."""
    match = _URL.fullmatch(url.strip())
    if not match or match["scheme"].lower() not in SCHEMES:
        raise UsageError(
            f"a stream URL must be SCHEME://[USER:PASSWORD@]HOST[:PORT]/PATH, with a scheme of "
            f"{', '.join(SCHEMES)}; write / in a password as %2F, and @ in a path as %40"
        )
    own_username, _, own_password = (match["credentials"] or "").partition(":")
    credentials = ":".join(
        quote(value or unquote_to_bytes(own_value), safe="")
        for value, own_value in ((username, own_username), (password, own_password))
    )
    prefix = "" if credentials == ":" else f"{credentials}@"
    return f"{match['scheme'].lower()}://{prefix}{match['host']}{match['path'] or ''}"
