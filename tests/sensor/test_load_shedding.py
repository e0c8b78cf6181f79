from earshot.sensor.load_shedding import LoadShedder


def get_shedding_times(backlogs_by_time):
    shedder = LoadShedder()
    return [now for now, backlog_s in backlogs_by_time.items() if shedder.update(backlog_s, now)]


def test_counting_resumes_only_well_after_catching_up():
    backlogs = {0: 0.9, 1: 1.5, 3: 1.6, 8: 0.5, 17: 0.0, 19: 0.0, 20: 0.5}
    assert get_shedding_times(backlogs) == [3, 8, 17]


def test_bursts_that_are_cleared_quickly_are_no_overload():
    assert get_shedding_times({0: 8.0, 1: 3.0, 1.5: 0.0, 5: 8.0, 6: 0.0}) == []
