"""From a run of trained networks to a checked bundle."""

from collections.abc import Collection
from pathlib import Path

import msgspec
from msgspec.structs import replace

from earshot.events import SCREAM
from earshot.features.spectrum import SETTINGS
from earshot.models.manifest import DetectorLayout, Manifest, Sound
from earshot.models.network import Network
from earshot.paper.enhancer import Enhancer
from earshot.version import __version__
from earshot_export.parity import check_parity
from earshot_export.references import build_calibration_files
from earshot_export.speech_gate import choose_speech_threshold
from earshot_export.tuning import tune_sounds
from earshot_export.writing import (
    check_destination,
    encode_arrays,
    open_temporary_bundle,
    write_bundle,
)
from earshot_training.corpus.split import Split
from earshot_training.fitting.gmms import fit_method4
from earshot_training.fitting.network import mix_examples
from earshot_training.mixing.mixer import Mixer
from earshot_training.mixing.rooms import load_simulated_rooms
from earshot_training.recipe import Recipe
from earshot_training.run import NETWORKS, apply_trained_sections, read_trained_record


def export_bundle(run: Path, recipe: Recipe, train: Split, val: Split, directory: Path) -> Manifest:
    """The networks' shapes come from `run`; a failure leaves `directory` as it was."""
    check_destination(directory)
    recipe = apply_trained_sections(recipe, run)
    files, parity = quantize_networks(run, recipe, val, NETWORKS)
    mixer = Mixer(train, recipe.seed, load_simulated_rooms(recipe.simulated_rooms, 1))
    enhancer = Enhancer(Network(files["enhancer.tflite"]))
    files |= encode_arrays({"method4": fit_method4(mixer, enhancer, recipe)})
    layout = DetectorLayout(
        output_count=len(recipe.sounds) + 1, embedding_length=recipe.detector.width
    )
    manifest = create_untuned_manifest(recipe, layout)
    with open_temporary_bundle(files, manifest) as bundle:
        layout = replace(layout, speech_threshold=choose_speech_threshold(bundle, val, recipe))
        sounds, paper, figures = tune_sounds(bundle, val, recipe)
    provenance = {
        "earshot": __version__,
        "corpus": {"train": train.key, "val": val.key},
        "recipe": msgspec.to_builtins(recipe),
        "steps": {name: read_trained_record(run, name).steps for name in NETWORKS},
        "parity": parity,
        "val": figures,
    }
    manifest = replace(manifest, sounds=sounds, paper=paper, detector=layout, provenance=provenance)
    with open_temporary_bundle(files, manifest) as bundle:
        files |= build_calibration_files(bundle, train, val, recipe)
    return write_bundle(directory, files, manifest)


def quantize_networks(
    run: Path, recipe: Recipe, val: Split, names: Collection[str]
) -> tuple[dict[str, bytes], dict[str, float]]:
    """Return the TFLite files of the networks `names`, and each one's error against Keras."""
    # TensorFlow takes seconds to load, so wrong arguments are refused first.
    from earshot_export.quantize import quantize
    from earshot_training.networks.catalogue import load_network

    files, parity = {}, {}
    for name in names:
        inputs, *_ = mix_examples(name, recipe, val, recipe.export.parity_examples)
        plan = load_network(name, recipe, run)
        assert plan.build_deployed
        content = files[f"{name}.tflite"] = quantize(plan.build_deployed())
        reference = (plan.build_reference or plan.build_deployed)()
        parity[name] = check_parity(name, reference, Network(content), inputs)
    return files, parity


def create_untuned_manifest(recipe: Recipe, layout: DetectorLayout) -> Manifest:
    sounds = {
        name: Sound(name=name, output=index, threshold=0, confidence=(1, 0), timing=sound.timing)
        for index, (name, sound) in enumerate(recipe.sounds.items())
    }
    return Manifest(
        features=SETTINGS,
        sounds=list(sounds.values()),
        paper=sounds[SCREAM],
        detector=layout,
        sha256={},
        provenance={},
    )
