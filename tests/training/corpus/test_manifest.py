import pytest
from hypothesis import given
from hypothesis import strategies as st

from earshot.errors import UsageError
from earshot_training.corpus.labels import holds_sound
from earshot_training.corpus.manifest import Clip, read_manifest, write_manifest
from earshot_training.recipe import load_recipe

ROWS = [
    ["path", "kind", "split", "sex"],
    ["a b.wav", "scream", "train", "f"],
    ["talk/é.wav", "speech", "val", "male"],
]


@given(
    separator=st.sampled_from([",", ";", "\t", "|", ", "]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    title=st.sampled_from(["", "My recordings\n\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
)
def test_a_manifest_as_people_save_it(tmp_path_factory, separator, newline, encoding, title, case):
    directory = tmp_path_factory.getbasetemp()
    rows = [[case(cell) if ".wav" not in cell else cell for cell in row] for row in ROWS]
    text = title + newline.join(separator.join(row) for row in [*rows, ["", "", "", ""]])
    (directory / "manifest.csv").write_bytes(text.encode(encoding))
    assert read_manifest(directory / "manifest.csv") == [
        Clip(directory / "a b.wav", "scream", "scream", "train", "a b.wav", "f"),
        Clip(directory / "talk/é.wav", "speech", "speech", "val", "talk/é.wav", "m"),
    ]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"file,type\na.wav,scream", "path and kind"),
        (b"path,kind\na.wav,scream\nb.wav,shout", "line 3: kind is 'shout'"),
        (b"path,kind\na.wav,", "line 2: kind is ''"),
        (b"path,kind,label\na.wav,event,dog, small", "line 2: it has more cells"),
        (b"path,kind,Kind\na.wav,scream,noise", "two columns named kind"),
        (b"path,kind\n,scream", "line 2: the path is empty"),
        ("path,kind\né.wav,scream".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_wrong_manifest_names_the_cause(tmp_path, content, expected_message):
    (tmp_path / "manifest.csv").write_bytes(content)
    with pytest.raises(UsageError, match=expected_message):
        read_manifest(tmp_path / "manifest.csv")


def test_remarks_are_skipped_and_a_group_is_one_however_it_is_typed(tmp_path):
    rows = "path,kind,split,group\n,,,(name)\na.wav,Screams,Training.,Anna B\n"
    rows += "b.wav,scream,,anna  b\nTotal,,,2"
    (tmp_path / "manifest.csv").write_text(rows)
    assert [(c.kind, c.split, c.group) for c in read_manifest(tmp_path / "manifest.csv")] == [
        ("scream", "train", "anna b"),
        ("scream", "", "anna b"),
    ]


@pytest.mark.parametrize(
    "label", ["Crying baby", "crying-baby.", "CRYING  BABY", "\uff43rying_baby"]
)
def test_a_label_as_people_type_it_selects_its_sound(tmp_path, label):
    (tmp_path / "manifest.csv").write_text(f"path,kind,label\na.wav,event,{label}", "utf-8")
    (clip,) = read_manifest(tmp_path / "manifest.csv")
    assert holds_sound(clip, load_recipe().sounds["baby_cry"])


def test_a_written_manifest_reads_back_and_holds_no_formula(tmp_path):
    plain = Clip(tmp_path / "a, é.wav", "speech", "speech", "val", "anna", "f")
    write_manifest(tmp_path / "m.csv", [plain, Clip(tmp_path / "b.wav", "event", "=1+1")])
    first, second = read_manifest(tmp_path / "m.csv")
    assert (first, second.label) == (plain, "'=1+1")
