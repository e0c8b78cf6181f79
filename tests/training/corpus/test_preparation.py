from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
import soxr
from fixtures import sounds
from hypothesis import given
from hypothesis import strategies as st

from earshot.errors import UsageError
from earshot_training.corpus.directories import read_directories
from earshot_training.corpus.inspection import InspectedClip
from earshot_training.corpus.manifest import Clip
from earshot_training.corpus.preparation import prepare_clips
from earshot_training.corpus.splitting import split_by_group


def write_recording(path, samples, rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    sounds.write(path, samples, rate)


@pytest.fixture
def data(tmp_path):
    for n in range(5):
        write_recording(tmp_path / f"data/scream/{n}.wav", sounds.scream(0.5, seed=n))
        write_recording(tmp_path / f"data/noise/{n}.wav", sounds.noise(0.5, -20, seed=10 + n))
    return tmp_path / "data"


def prepare_directory(data):
    messages = []
    clips = prepare_clips(data, data.parent / "pieces", messages.append)
    return {clip.path.relative_to(data.parent).as_posix(): clip for clip in clips}, "\n".join(
        messages
    )


def test_directories_give_kind_sex_split_label_and_person(tmp_path):
    names = [
        "Screams/Anna/1.wav",
        "Screams/Anna/2.wav",
        "event/dog/a.wav",
        "test/speech/Male/b.wav",
    ]
    for name in [*names, "notes.txt", "event/._a.wav", "event/Thumbs.db"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "event" / "loop").symlink_to(tmp_path)
    one, two, dog, man = read_directories(tmp_path)
    assert (one.kind, one.group) == ("scream", two.group)
    assert (dog.kind, dog.label) == ("event", "dog")
    assert (man.kind, man.sex, man.split) == ("speech", "m", "test")


def test_an_unknown_directory_is_not_guessed_at(data):
    write_recording(data / "baby/a.wav", sounds.noise(1))
    with pytest.raises(UsageError, match=r"baby.*belongs in event"):
        prepare_directory(data)


def test_unreadable_files_are_named_and_the_rest_is_split(data):
    (data / "scream/text.wav").write_text("no sound")
    (data / "noise/empty.wav").touch()
    write_recording(data / "noise/silent.wav", np.zeros(8000))
    clips, messages = prepare_directory(data)
    assert all(name in messages for name in ("text.wav", "empty.wav", "silent.wav"))
    assert Counter(clip.split for clip in clips.values()) == {"train": 6, "val": 2, "test": 2}


def test_leaks_by_group_and_by_a_converted_copy_are_named_and_closed(data):
    write_recording(
        data / "scream/copy.flac", 0.3 * soxr.resample(sounds.scream(0.5), 16_000, 44_100), 44_100
    )
    rows = ["path;kind;split;group", "scream/0.wav;scream;train;", "scream/copy.flac;scream;test;"]
    rows += ["scream/1.wav;scream;train;Ann", "scream/2.wav;scream;val;ann"]
    rows += ["scream/3.wav;scream;val;", "scream/4.wav;scream;test;", "gone.wav;scream;;"]
    rows += [f"noise/{n}.wav;noise;;" for n in range(5)]
    (data / "manifest.csv").write_text("\n".join(rows))
    clips, messages = prepare_directory(data)
    assert messages.count("leak between splits") == 2
    assert "gone.wav" in messages
    splits = [clips[f"data/scream/{name}"].split for name in ("copy.flac", "2.wav", "3.wav")]
    assert splits == ["train", "train", "val"]


def test_a_sound_filed_as_a_scream_and_as_noise_is_left_out(data):
    write_recording(data / "noise/oops.wav", sounds.scream(0.5))
    clips, messages = prepare_directory(data)
    assert "as a scream and as none" in messages
    assert not {"data/noise/oops.wav", "data/scream/0.wav"} & set(clips)


def test_one_long_noise_serves_every_split_and_two_screams_do_not(data):
    for path in (data / "noise").iterdir():
        path.unlink()
    write_recording(data / "noise/day.wav", sounds.noise(20, -20))
    clips, _ = prepare_directory(data)
    assert [c.split for c in clips.values() if c.kind == "noise"] == ["train", "val", "test"]
    for n in range(3):
        (data / f"scream/{n}.wav").unlink()
    with pytest.raises(UsageError, match="no scream is left for test"):
        prepare_directory(data)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["scream", "noise"]),
            st.sampled_from("abcdefg"),
            st.sampled_from(["", "", "train", "val", "test"]),
        ),
        min_size=1,
        max_size=30,
    )
)
def test_every_clip_gets_a_split_and_no_group_two(rows):
    inspected = [
        InspectedClip(Clip(Path(str(n)), kind, kind, split, group), 1.0, np.eye(30)[n])
        for n, (kind, group, split) in enumerate(rows)
    ]
    clips, splits = split_by_group(inspected, lambda _: None), defaultdict(set)
    for clip in clips:
        splits[rows[int(clip.path.name)][1]].add(clip.split)
    assert len(clips) == len(rows)
    assert all(len(each) == 1 and "" not in each for each in splits.values())
