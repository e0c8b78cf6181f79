"""Train, export and run, with tiny networks on generated sound."""

import json
import shutil

import numpy as np
import pytest
from fixtures.sounds import scene
from safetensors.numpy import save_file

from earshot import Pipeline
from earshot.errors import EarshotError
from earshot.features.spectrum import compute_clip_features
from earshot.models.bundle import Bundle
from earshot.models.network import Network
from earshot.speakers.counter import PAIRS
from earshot_export.cli import main as export
from earshot_export.parity import check_parity
from earshot_export.quantize import quantize
from earshot_training.cli import main as train
from earshot_training.fitting import network
from earshot_training.fitting.distillation import build_annotator
from earshot_training.networks.catalogue import build_network, save_weights
from earshot_training.pretrained import (
    YAMNET_LAYER_COUNT,
    read_whisper,
    save_pretrained,
    truncate_whisper,
)
from earshot_training.recipe import load_recipe
from earshot_training.run import read_record

BUDGET = 'batch = 8\npool = 256\nreplays = 8\nprecision = "float32"\noptimizer = "adam"'
TINY = f"""
simulated_rooms = 2
gmm = {{ components = 2, scenes = 20 }}
export = {{ parity_examples = 8, speech_examples = 20, tuning_seeds = 1 }}
[enhancer]
{BUDGET}
steps = 3
levels = 1
base_filters = 8
[counter]
{BUDGET}
steps = 3
convolutions = [[4, 9, 25, 8, 8]]
projection = 8
lstms = [4]
[yamnet]
{BUDGET.replace("batch = 8", "batch = 2")}
steps = 2
[whisper]
{BUDGET.replace("batch = 8", "batch = 2")}
steps = 2
[detector]
{BUDGET.replace("adam", "muon")}
steps = 100
learning_rate = 1e-2
convolutions = [[16, 10, 10, 8, 8]]
width = 16
dilations = [1]
label_weight = 1
teacher_weight = 0.01
embedding_weight = 0.01
"""


def save_pretrained_models(run, whisper_directory):
    """Random weights in the layouts of YAMNet and Whisper, with few channels."""
    rng, yamnet = np.random.default_rng(0), {}
    for layer in range(YAMNET_LAYER_COUNT):
        width = 1024 if layer == YAMNET_LAYER_COUNT - 1 else 4
        shape = (3, 3, 4) if layer % 2 else (1, 1, 4, width) if layer else (3, 3, 1, 4)
        yamnet[f"{layer}.kernel"] = rng.uniform(0, 2 / np.prod(shape[:-1]), shape)
        yamnet[f"{layer}.bias"] = rng.normal(0, 0.01, width)
    save_pretrained(run, "yamnet", yamnet)
    shapes = {"conv1": (64, 80, 3), "conv2": (64, 64, 3), "embed_positions": (1500, 64)}
    for prefix in ("layers.0", "layers.1"):
        shapes |= {f"{prefix}.self_attn.{name}_proj": (64, 64) for name in ("q", "k", "v", "out")}
        shapes |= {f"{prefix}.{name}_layer_norm": (64,) for name in ("self_attn", "final")}
        shapes |= {f"{prefix}.fc1": (8, 64), f"{prefix}.fc2": (64, 8)}
    tensors = {
        f"model.encoder.{name}.{part}": rng.normal(0, 0.1, size).astype(np.float32)
        for name, shape in shapes.items()
        for part, size in (("weight", shape), ("bias", shape[0]))
    }
    save_file(tensors, whisper_directory / "model.safetensors")


@pytest.fixture
def recipe(tmp_path, generated_split):
    (tmp_path / "tiny.toml").write_text(TINY)
    return ["--recipe", str(tmp_path / "tiny.toml")]


def test_the_teachers_logits_are_averaged_by_their_shares(tmp_path):
    save_pretrained_models(tmp_path, tmp_path)
    save_pretrained(tmp_path, "whisper", read_whisper(str(tmp_path)))
    (tmp_path / "mine.toml").write_text("detector.teachers = { yamnet = 3, whisper = 1 }")
    recipe, samples, logits = load_recipe(tmp_path / "mine.toml"), scene(8, [4.5])[None], {}
    for name in recipe.detector.teachers:
        teacher = build_network(name, recipe, tmp_path)
        save_weights(name, teacher, tmp_path)
        logits[name] = teacher.trainee.predict_on_batch(samples)
    assert np.abs(logits["yamnet"] - logits["whisper"]).max() > 0.1
    expected = 0.75 * logits["yamnet"] + 0.25 * logits["whisper"]
    actual = build_annotator(recipe, tmp_path)(samples)["teacher"]
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_truncating_whisper_keeps_its_first_layers_and_its_front_end():
    names = ["conv1.weight", "layers.1.fc1.weight", "layers.2.fc1.weight", "layers.10.fc1.weight"]
    assert list(truncate_whisper(dict.fromkeys(names), 2)) == names[:2]


@pytest.mark.timeout(900)
def test_an_interrupted_run_resumes_exports_and_tells_a_scream_from_noise(
    generated_corpus, recipe, tmp_path, monkeypatch, capsys
):
    corpus, run, bundle = str(generated_corpus), tmp_path / "run", tmp_path / "bundle"
    save_pretrained_models(run, tmp_path)
    assert train([corpus, str(run), *recipe]) == 2
    assert "give --whisper" in capsys.readouterr().err
    assert read_record(run, "yamnet") is None
    teachers = ["--only", "yamnet", "whisper", "--whisper", str(tmp_path)]
    assert train([corpus, str(run), *recipe, *teachers]) == 0
    write_record = network.write_record

    def write_and_stop(*arguments):
        write_record(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(network, "_CHECKPOINT_EVERY_S", 0)
        patch.setattr(network, "write_record", write_and_stop)
        assert train([corpus, str(run), *recipe]) == 130
    stopped = read_record(run, "detector")
    assert 0 < stopped.steps < 100
    assert export([corpus, str(run), str(bundle), *recipe]) == 1
    assert "train it first" in capsys.readouterr().err

    assert train([corpus, str(run), *recipe]) == 0
    resumed = read_record(run, "detector")
    assert resumed.steps == 100
    assert resumed.scores["val_loss"] < stopped.scores["val_loss"]
    assert train([corpus, str(run), "--recipe", "quick"]) == 2
    assert "use a new run directory" in capsys.readouterr().err

    assert export([corpus, str(run), str(bundle), *recipe]) == 0
    steps = []
    events = Pipeline(bundle, on_step=steps.append).feed(scene(6, [3]))
    scores = np.array([step.scores["scream"] for step in steps])
    assert scores[30:48].max() > scores[5:29].max()
    assert sum(event.type == "speakers" for event in events) == 5
    made_from = json.loads((bundle / "manifest.json").read_text())["provenance"]
    assert made_from["recipe"]["detector"]["width"] == 16


def test_the_parity_check_accepts_the_same_weights_and_refuses_others(tmp_path):
    model, other = (
        build_network("counter", load_recipe(), tmp_path).build_deployed() for _ in "ab"
    )
    other.trainable_weights[-1].assign(np.eye(len(PAIRS))[0] * 10)  # always counts nobody
    network = Network(quantize(model))
    inputs = compute_clip_features(scene(2, [0.5])).log_mel[None, 2:]
    assert check_parity("counter", model, network, inputs) < 0.1
    with pytest.raises(EarshotError, match="counter differs"):
        check_parity("counter", other, network, inputs)


def test_export_replaces_nothing_but_a_bundle(generated_corpus, recipe, tmp_path, capsys):
    directory = shutil.copytree(Bundle().directory, tmp_path / "bundle")
    (directory / "notes.txt").write_text("mine")
    assert export([str(generated_corpus), "shipped", str(directory), *recipe]) == 2
    assert "notes.txt" in capsys.readouterr().err
    assert (directory / "notes.txt").read_text() == "mine"
