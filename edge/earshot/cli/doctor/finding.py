"""The result of one check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    check: str
    detail: str
    remedy: str | None = None  # set if and only if the check failed
    source: str | None = None  # the id of the `[[source]]` that it concerns

    @property
    def ok(self) -> bool:
        return self.remedy is None
