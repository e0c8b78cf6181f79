"""Earshot: detects screams and other sounds, and counts talkers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from earshot.version import __version__ as __version__

if TYPE_CHECKING:
    from earshot.analysis import analyze as analyze
    from earshot.analysis import enhance as enhance
    from earshot.errors import EarshotError as EarshotError
    from earshot.events import Scream as Scream
    from earshot.events import SoundEvent as SoundEvent
    from earshot.events import Speakers as Speakers
    from earshot.models.bundle import Bundle as Bundle
    from earshot.pipeline import Pipeline as Pipeline

# Loaded on first use, so that the command line can set up NumPy's threads before it is imported.
_MODULES = {
    "Bundle": "models.bundle",
    "EarshotError": "errors",
    "Pipeline": "pipeline",
    "Scream": "events",
    "SoundEvent": "events",
    "Speakers": "events",
    "analyze": "analysis",
    "enhance": "analysis",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'earshot' has no attribute {name!r}")
    return getattr(import_module(f"earshot.{_MODULES[name]}"), name)
