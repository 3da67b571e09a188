import numpy as np
import pandas as pd
import pytest

from contend import read_transitions
from logged import read


def timed(times, name="time", **roles):
    return read(f"{name};obs;action\n" + "".join(f"{t};{i};0\n" for i, t in enumerate(times)), **roles)


@pytest.mark.parametrize(
    ("name", "times", "dt"),
    [
        ("time", [f"2024-03-04T10:00:0{i}.5Z" for i in range(3)], 1),
        ("time", ["2024-03-31T01:59:59+01:00", "2024-03-31T03:00:00+02:00", "2024-03-31T03:00:01+02:00"], 1),
        ("time", ["9:59:59.5", "10:00:00", "10:00:00.5"], 0.5),
        ("DateTime", ["04/03/2024 23:59", "05/03/2024 00:00", "05/03/2024 00:01"], 60),
        ("datetime", ["3/4/2024 11:59:59 PM", "3/5/2024 12:00:00 AM", "3/5/2024 12:00:01 AM"], 1),
        ("%time", [1609060336768428032 + 20_000_000 * i for i in range(3)], 0.02),
        ("timestamp", [1609060336768 + 20 * i for i in range(3)], 0.02),
        ("timestamp", [round(45355.5 + i / 86400, 10) for i in range(3)], 1),
        ("time", [f"0 days 00:00:00.0{2 * i}0000" for i in range(3)], 0.02),
        ("time", [f"2024-03-04 12:00:0{i} UTC" for i in range(3)], 1),
        ("time_ms", [0, 20, 40], 0.02),
        ("Time [min]", [0, 2, 4], 120),
    ],
)
def test_the_time_step_is_in_seconds(name, times, dt):
    log = timed(times, name)
    assert len(log) == 2 and log.source.dt == pytest.approx(dt, rel=1e-12)
    assert f"every {dt} s" in log.summary()


def test_the_summary_says_when_the_unit_is_unknown():
    assert "every 20 (the log does not tell the unit" in timed([0, 20, 40]).summary()


@pytest.mark.parametrize(
    "times",
    [pd.to_timedelta([0, 20, 40], "ms"), pd.date_range("2026", periods=3, freq="20ms", tz="Asia/Tokyo")],
)
def test_durations_and_zoned_times_of_pandas(times):
    frame = pd.DataFrame({"time": times, "obs": [0, 1, 2], "action": 0})
    frame.to_parquet("log.parquet")
    for source in frame, frame.set_index("time"), dict(frame), "log.parquet":
        assert read_transitions(source).source.dt == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2024-03-04 10:00:00", "soon"], "'soon' in line 3, which is not a time"),
        (["2024-03-04 10:00:00", "2024-03-04 10:00:01Z"], "line 3, but only some times have a zone"),
        ([0, 0, 0, 1, 1, 1, 2], "uneven"),
    ],
)
def test_a_clock_that_cannot_be_read_is_named(times, message):
    with pytest.raises(ValueError, match=message):
        timed(times)


def test_a_log_with_the_newest_row_first_is_read_in_time_order():
    log = timed([f"2024-03-04 10:00:0{i}" for i in (3, 2, 1, 0)], "datetime")
    assert np.c_[log.observations, log.next_observations].tolist() == [[3, 2], [2, 1], [1, 0]]
    assert log.origins[:, 1].tolist() == [3, 2, 1] and log.source.dt == 1


@pytest.mark.parametrize(
    ("times", "lengths"), [([-2.5, *range(9)], [8]), ([0, 1, 2, 60, 61, 62, 63], [2, 3])]
)
def test_a_lone_gap_is_a_break_between_episodes(times, lengths):
    log = read_transitions({"time": times, "obs": np.zeros(len(times)), "action": np.zeros(len(times))})
    assert np.bincount(log.episodes()).tolist() == lengths
    assert log.source.dt == 1 and log.source.dropped["a gap in time"] == 1


@pytest.mark.parametrize(
    ("name", "angles", "dt"),
    [("a", [300, 310, 320, 330], 2), ("a", [358, 359, 0, 1], None), ("a (°)", [1, 2, 3, 4], None)],
)
def test_an_angle_in_degrees_is_refused_by_name(name, angles, dt):
    with pytest.raises(ValueError, match=r"radians, but 'a.*degrees"):
        read_transitions({"t": range(4), name: angles, "action": [0] * 4}, state=name, periodic=name, dt=dt)


def test_radians_may_wind_far():
    table = {"t": range(5), "obs": 300 + np.arange(5.0), "action": [0] * 5}
    assert read_transitions(table, periodic="obs", dt=2).next_observations.ravel().tolist() == [302, 304]
