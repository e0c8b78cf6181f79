"""Restores the passwords erased from the card, each only for the server that it was typed for."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from earshot.boot.redaction import (
    find_assignments,
    find_url_secrets,
    is_masked,
    replace_url_secrets,
)
from earshot.config.schema import Config
from earshot.config.urls import get_stream_origin, get_url_username, parse_broker
from earshot.errors import UsageError


class Login(msgspec.Struct, frozen=True):
    """The secrets of one table. A field that could not be parsed is None."""

    table: str  # "mqtt", "audio", or "source" and its id
    origin: str | None
    username: str | None
    password: str | None
    url_secrets: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Login({self.table})"

    @property
    def secrets(self) -> list[str]:
        return list(filter(None, [self.password, *self.url_secrets]))


def get_logins(config: Config) -> list[Login]:
    return _build_logins(_iterate_tables(msgspec.to_builtins(config)))


def find_logins(content: bytes) -> list[Login]:
    """Return the logins in a rejected file, as far as they can be parsed."""
    tables: list[tuple[str, dict[str, str]]] = []
    for table, key, value, _, is_comment in find_assignments(content):
        if value is not None and not is_comment:
            if not tables or tables[-1][0] != table or key in tables[-1][1]:
                tables.append((table, {}))
            tables[-1][1][key] = value
    return _build_logins(tables)


def restore_passwords(config: Config, logins: list[Login]) -> Config:
    """Fill in blank and masked passwords from `logins`, of which the first match is used.

    Raises UsageError if a table's only stored password is for another server.
    """
    document = msgspec.to_builtins(config)
    tables = [(_build_login(name, table), table) for name, table in _iterate_tables(document)]
    table_names = {typed.table for typed, _ in tables}
    for typed, table in tables:
        matches = _select_logins(logins, typed, table_names)
        error = UsageError(
            f"no password is stored for {typed.origin}; type it again in [{typed.table}]."
            " A stored password is never sent to another address."
        )
        secrets = find_url_secrets(table["url"])
        if typed.username and not typed.password and not secrets:
            table["password"] = next((each.password for each in matches if each.password), None)
            had_password = any(each.table == typed.table and each.password for each in logins)
            if had_password and not table["password"]:
                raise error
        if any(map(is_masked, secrets)):
            stored = [each.url_secrets for each in matches if len(each.url_secrets) == len(secrets)]
            if not stored:
                raise error
            pairs = zip(secrets, stored[0], strict=True)
            merged = (old if is_masked(new) else new for new, old in pairs)
            table["url"] = replace_url_secrets(table["url"], merged)
    try:
        return msgspec.convert(document, Config)
    except msgspec.ValidationError as invalid:
        raise UsageError(str(invalid)) from None


def _select_logins(logins: list[Login], typed: Login, table_names: set[str]) -> list[Login]:
    """Return the table's own logins, and those of a renamed or misspelled table, for its server."""
    is_new_table = all(login.table != typed.table for login in logins)

    def is_match(login: Login) -> bool:
        if login.table == typed.table:
            return login.origin in (None, typed.origin)  # None: typed beside a URL with an error
        if login.table in table_names or (login.table.startswith("source ") and not is_new_table):
            return False
        return (login.origin, login.username) == (typed.origin, typed.username)

    return list(filter(is_match, logins))


def _iterate_tables(document: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name and content of each table that has a URL."""
    tables = [(name, document.get(name, {})) for name in ("mqtt", "audio")]
    tables += [("source", table) for table in document.get("source", ())]
    yield from ((name, table) for name, table in tables if table.get("url"))


def _build_logins(tables: Iterable[tuple[str, dict[str, Any]]]) -> list[Login]:
    return [login for table in tables if (login := _build_login(*table)).secrets]


def _build_login(name: str, table: dict[str, Any]) -> Login:
    url, origin = table.get("url") or "", None
    for parse in (get_stream_origin, parse_broker):
        with suppress(ValueError):
            origin = str(parse(url))
    secrets = find_url_secrets(url)
    return Login(
        f"source {table['id']}" if name == "source" and "id" in table else name,
        origin,
        table.get("username") or get_url_username(url),
        table.get("password") or None,
        () if any(map(is_masked, secrets)) else tuple(secrets),
    )
