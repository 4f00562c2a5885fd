"""Traces and recordings as people and spreadsheets write them."""

import pytest

from tickwire.testing import Link
from tickwire.tools.bench.recording import Recording


def round_trips(tmp_path, text):
    """In milliseconds, at the start and after five seconds."""
    (tmp_path / "trace.csv").write_text(text, encoding="utf-8")
    trace = Link.from_trace(tmp_path / "trace.csv").up.trace
    return [round(trace.rtt(time) * 1000, 6) for time in (0, 5)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("send_ms;rtt_ms\n0;1.042\n5000;38,5", [1042, 38.5]),
        ("send_ms;rtt_ms\n0;1.042\n5000;38.5", [1.042, 38.5]),
        ("send_ms;rtt_ms\n0;1,042\n5000;38,5", [1.042, 38.5]),
        ("send_ms;rtt_ms\n0;1,042\n5,000;38.5", [1042, 38.5]),
        ("send_ms;rtt_ms\n0.000;1.042\n5000.000;38.500", [1.042, 38.5]),
        ("send_ms;rtt_ms\n1.000.000;1.042\n1.005.000;38", [1042, 38]),
        ("send_ms;rtt_ms;loss\n0;1.042;0,5\n5.000;38;", [1042, 38]),
        ("send_ms\trtt_ms\n0\t1.042,5\n5.000\t3,8E+01", [1042.5, 38]),
        ("send_ms;rtt_ms\n0;1\u202f042\n5'000;38", [1042, 38]),
        ("send_ms,rtt_ms\n0,1.042\n5000,38", [1.042, 38]),
        ('send_ms,rtt_ms\n0,"1,042"\n"5,000",38.5', [1042, 38.5]),
        ('send_ms,rtt_ms\n0,1.042\n5.000,"38,5"', [1042, 38.5]),
        ("send_ms,rtt_ms\n0,40\n500,100,\n9000,1", [40, 100]),
        ("send_ms,rtt_ms,\n0,104,\n5000,380,", [104, 380]),
        ('"Place, town",Send ms,RTT (ms),n\n"a\nb",0,40,1\nc,5000,38,2', [40, 38]),
    ],
)
def test_the_rest_of_a_trace_settles_what_a_mark_means(tmp_path, text, expected):
    assert round_trips(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("send_ms;rtt_ms\n0;40\n5000;1.042", r"line 3: rtt_ms is '1\.042'.* 1042 .*write 1\.0420"),
        ("send_ms;rtt_ms\n0;40\n5000;1,042", "line 3: rtt_ms is '1,042', which is ambiguous"),
        ("send_ms\trtt_ms\n0\t40\n5.000\t38", "line 3: send_ms is '5.000', which is ambiguous"),
        ('send_ms,rtt_ms\n0,"1,042"', "line 2: rtt_ms is '1,042', which is ambiguous"),
        ("send_ms;rtt_ms;app\n0;1.042;2.5\n9;40;beta", "line 2: .* ambiguous"),
        ("send_ms;rtt_ms\n0;38,5\n9;38.5", "line 3: rtt_ms is '38.5', but on line 2 .* comma"),
        ("send_ms;rtt_ms\n0;1.04.2", "line 2: rtt_ms must be a number"),
        ("send_ms,rtt_ms\n0,40\n5000,1,042", "line 3: .* '1,042' could be one number or two"),
        ("send_ms,rtt_ms,note\n0,40,\n5000,1,142,", "line 3: .* '1,142'"),
        ("send_ms,rtt_ms,note\n0,40\n5000,1,042", "line 3: .* '1,042'"),
        ('send_ms,rtt_ms,note\n0,40,"wet\n5000,38,dry', "line 2: a quotation mark is not closed"),
        pytest.param("send_ms,rtt_ms\n0," + "1" * 200_000, "line 2: .* too long", id="long"),
    ],
)
def test_a_trace_that_could_be_misread_is_refused(tmp_path, text, words):
    with pytest.raises(ValueError, match=words):
        round_trips(tmp_path, text)


def test_a_capacity_trace_is_held_to_the_same_rule(tmp_path):
    (tmp_path / "cell.up").write_text("10\n1.042\n1.000.000\n")
    (tmp_path / "cell.down").write_text("10\n1.042\n")
    with pytest.raises(ValueError, match=r"cell\.down, line 2: .* ambiguous"):
        Link.from_trace(tmp_path / "cell")
    (tmp_path / "cell.down").write_text("10\n1042\n")
    assert Link.from_trace(tmp_path / "cell").up.trace.duration == 1000


def test_a_recording_and_its_ticks_are_held_to_the_same_rule(tmp_path):
    path, ticks = tmp_path / "match.csv", tmp_path / "match.ticks.csv"
    path.write_text("tick;entity;x;y\n0;1;1.042;-3\n")
    with pytest.raises(ValueError, match=r"line 2: x is '1\.042', which is ambiguous"):
        Recording.load(path)
    path.write_text("tick;entity;x;y\n1.000;1;1.042;\u22123\n1.001;1;7;-1.500\n", encoding="utf-8")
    ticks.write_text("tick;time_ms\n1.000;20.000\n1.001;20.020\n")
    recording = Recording.load(path)
    assert (recording.values.tolist(), recording.rate) == ([[[1042, -3]], [[7, -1500]]], 50)
    path.write_text("tick,entity,x,y\n-1e308,1,0,0\n1e308,1,0,0\n")
    with pytest.raises(ValueError, match="a tick must be a whole number"):
        Recording.load(path)
