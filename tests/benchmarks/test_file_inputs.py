import earshot
from earshot_benchmarks.files.inputs import write_inputs


def test_the_looped_video_has_its_stated_duration_and_a_scream_in_each_loop(tmp_path):
    inputs = write_inputs(tmp_path, file_count=3, video_minutes=2)
    assert [len(paths) for paths in inputs.values()] == [1, 3, 1, 1]
    events = list(earshot.analyze(inputs["Video of 2 min"][0], only=["scream", "speakers"]))
    assert max(event.end for event in events) in (119, 120)
    assert [event.decided_at // 10 for event in events if event.type == "scream"] == [2, 6, 10]
