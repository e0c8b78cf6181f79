"""The networks of the counting paper's study, scaled down, each with the paper's own MSE."""

from typing import NamedTuple

from msgspec.structs import replace

from earshot_training.recipe import CounterRecipe, load_recipe

BASE_VARIANT = "CNN-LSTM-FC"
_FILTERS_DIVISOR = 16


class Variant(NamedTuple):
    name: str
    recipe: CounterRecipe
    paper_mse: float | None = None
    seed: int = 1


def _create_convolutions(
    layers: int = 7, filters: int = 256, kernel: int = 5
) -> list[tuple[int, ...]]:
    return [(filters // _FILTERS_DIVISOR, kernel, 2, kernel, 2)] * layers


def list_variants() -> list[Variant]:
    shipped = load_recipe("shipped").counter
    paper = load_recipe("paper").counter
    base = replace(
        paper, convolutions=_create_convolutions(), lstms=[64], dense=[128, 64], dropout=0.1
    )
    return [
        Variant("FC", replace(base, convolutions=[], lstms=[]), 0.0589),
        Variant("CNN-FC", replace(base, lstms=[]), 0.0485),
        Variant("LSTM-FC", replace(base, convolutions=[]), 0.0429),
        Variant(BASE_VARIANT, base, 0.017),
        Variant("seed 2", base, seed=2),
        Variant("seed 3", base, seed=3),
        Variant("kernel 3", replace(base, convolutions=_create_convolutions(kernel=3)), 0.0325),
        Variant("kernel 7", replace(base, convolutions=_create_convolutions(kernel=7)), 0.025),
        Variant("3 layers", replace(base, convolutions=_create_convolutions(layers=3)), 0.0482),
        Variant("5 layers", replace(base, convolutions=_create_convolutions(layers=5)), 0.0282),
        Variant(
            "a quarter of the filters",
            replace(base, convolutions=_create_convolutions(filters=64)),
            0.037,
        ),
        Variant(
            "half the filters",
            replace(base, convolutions=_create_convolutions(filters=128)),
            0.0316,
        ),
        Variant("1 s window", replace(base, window_s=1.0)),
        Variant("0.5 s window", replace(base, window_s=0.5)),
        Variant("log-mel", replace(base, features="log_mel")),
        Variant("shipped shape on MFCC", replace(shipped, features="mfcc")),
        Variant("shipped shape on log-mel", replace(shipped, features="log_mel")),
    ]
