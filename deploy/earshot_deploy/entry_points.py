"""The console scripts that need an extra. Each checks for it before importing its command."""

from importlib import import_module
from importlib.util import find_spec

from earshot.errors import EarshotError, run_command

# By import name, so that a variant such as tensorflow-cpu also satisfies the check.
EXTRA_MODULES = {
    "image": ("pip",),
    "train": (
        "huggingface_hub",
        "keras",
        "matplotlib",
        "numpy",
        "pyroomacoustics",
        "safetensors",
        "scipy",
        "sklearn",
        "tensorflow",
    ),
}


def run_train() -> int:
    return _run_main("earshot_training.cli", extra="train")


def run_export() -> int:
    return _run_main("earshot_export.cli", extra="train")


def run_adapt() -> int:
    return _run_main("earshot_export.adapt.cli", extra="train")


def run_image() -> int:
    return _run_main("earshot_deploy.image.cli", extra="image")


def _run_main(module_name: str, *, extra: str) -> int:
    return run_command(lambda: _check_extra(extra)) or import_module(module_name).main()


def _check_extra(extra: str) -> int:
    if missing := [name for name in EXTRA_MODULES[extra] if not find_spec(name)]:
        raise EarshotError(
            f'this command needs the "{extra}" extra (missing: {", ".join(missing)}); '
            f'in the checkout, run: pip install ".[{extra}]"'
        )
    return 0
