"""A recipe is a TOML file that says where a run differs from recipes/shipped.toml."""

import tomllib
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from earshot.errors import UsageError
from earshot.models.manifest import SOUND_NAME_PATTERN, Timing

PRESETS = Path(__file__).parent / "recipes"
# Tables of shares, which a recipe replaces as a whole.
_SHARE_TABLES = ("mixtures", "teachers")
Count = Annotated[int, msgspec.Meta(gt=0)]
Amount = Annotated[float, msgspec.Meta(gt=0)]
Weight = Annotated[float, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
# Filters; kernel and stride in time; kernel and stride in frequency.
Convolution = tuple[Count, Count, Count, Count, Count]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """recipes/shipped.toml explains every key."""


class Category(Section, frozen=True, kw_only=True):
    labels: str
    share: Share
    speeds: tuple[Amount, Amount]
    timbre: str = ""
    pulsed_share: Share = 0.0
    stretch_share: Share = 0.15
    repeated: bool = False


class SoundRecipe(Category, frozen=True, kw_only=True):
    ambiguous_labels: str
    onset_steps: Count
    hold_steps: Count
    smoothing_steps: Count = 1
    scene_s: Amount = 10.0
    timing: Timing = Timing()


class Training(Section, frozen=True):
    steps: Count
    minutes: Amount
    batch: Count
    learning_rate: Amount
    weight_decay: Share
    pool: Count
    replays: Amount
    optimizer: Literal["muon", "adam"]
    precision: Literal["float32", "mixed_bfloat16"]


class EnhancerRecipe(Training, frozen=True):
    chunk_samples: Count
    fold: Count
    filterbank: bool
    levels: Count
    base_filters: int
    extra_filters: Count
    down_kernel: Count
    up_kernel: Count
    noise_labels: str


class TeacherRecipe(Training, frozen=True):
    encoder_rate: Weight


class WhisperRecipe(TeacherRecipe, frozen=True):
    layer_count: Annotated[int, msgspec.Meta(ge=2, multiple_of=2)]


class DetectorRecipe(Training, frozen=True):
    convolutions: list[Convolution]
    width: Count
    dilations: list[Count]
    dropout: Share
    teachers: Annotated[dict[Literal["yamnet", "whisper"], Amount], msgspec.Meta(min_length=1)]
    label_weight: Weight
    teacher_weight: Weight
    embedding_weight: Weight
    unlabelled_share: Share


class CounterRecipe(Training, frozen=True):
    window_s: Annotated[float, msgspec.Meta(ge=0.1, le=5)]
    features: Literal["log_mel", "mfcc"]
    convolutions: list[Convolution]
    max_pool: bool
    projection: int
    lstms: list[Count]
    dense: list[Count]
    dropout: Share
    head: Literal["pairs", "regression"]
    mixtures: dict[Literal["paper", "room", "conversation", "nobody"], Share]


class GmmRecipe(Section, frozen=True):
    components: Count
    scenes: Count


class ExportRecipe(Section, frozen=True):
    parity_examples: Count
    speech_examples: Count
    tuning_seeds: Count


class Recipe(Section, frozen=True):
    seed: Annotated[int, msgspec.Meta(ge=0)]
    simulated_rooms: Count
    sounds: dict[Annotated[str, msgspec.Meta(pattern=SOUND_NAME_PATTERN)], SoundRecipe]
    other_sounds: dict[str, Category]
    enhancer: EnhancerRecipe
    yamnet: TeacherRecipe
    whisper: WhisperRecipe
    detector: DetectorRecipe
    counter: CounterRecipe
    gmm: GmmRecipe
    export: ExportRecipe


def load_recipe(name: str | Path = "shipped", base: str = "shipped") -> Recipe:
    """`name` is a preset's name or a file. What it leaves out comes from the preset `base`."""
    preset = PRESETS / f"{name}.toml"
    path = preset if preset.is_file() else Path(name)
    try:
        files = (PRESETS / "shipped.toml", PRESETS / f"{base}.toml", path)
        layers = (tomllib.loads(file.read_text("utf-8-sig")) for file in files)
        recipe = msgspec.convert(reduce(_merge_tables, layers), Recipe)
    except FileNotFoundError as error:
        presets = ", ".join(sorted(file.stem for file in PRESETS.glob("*.toml")))
        raise UsageError(f"recipe {name} is neither a file nor one of {presets}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, msgspec.ValidationError) as error:
        raise UsageError(f"recipe {path}: {error}") from error
    for category in (*recipe.sounds.values(), *recipe.other_sounds.values()):
        if category.timbre and category.timbre not in recipe.sounds:
            raise UsageError(f"recipe {path}: timbre {category.timbre!r} is not a key of `sounds`")
    return recipe


def _merge_tables(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict) and key not in _SHARE_TABLES:
            merged[key] = _merge_tables(base[key], value)
    return merged
