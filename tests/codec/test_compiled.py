import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from arena import Arena
from hypothesis import given
from hypothesis import strategies as st
from paths import HELPERS

import tickwire
from tickwire._build import is_compiled
from tickwire.codec.blob_delta import BlobCoder
from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.delta import Baselines, DeltaCoder
from tickwire.codec.entropy import RangeCoder
from tickwire.codec.lanes import Lane, Layout, RealLane
from tickwire.codec.versions import FreeList, Versions
from tickwire.replication.snapshot_receiver import SnapshotReceiver

EDGES = [0, 1, 2**30, 2**53, 2**62, 2**63 - 1, -(2**63)]
ints = st.integers(-(2**63), 2**63 - 1) | st.sampled_from(EDGES) | st.integers(-300, 300)


@pytest.mark.skipif(not is_compiled(), reason="needs an up-to-date compiled build")
def test_compiled_and_interpreted_code_send_the_same_bytes(tmp_path):
    binaries = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(tickwire.__file__).parent, tmp_path / "tickwire", ignore=binaries)
    command = [sys.executable, HELPERS / "transcript.py"]
    compiled, interpreted = (
        subprocess.check_output(command, env=os.environ | path, text=True).split()[-2:]
        for path in ({}, {"PYTHONPATH": str(tmp_path)})
    )
    assert (compiled[0], interpreted[0]) == ("True", "False")
    assert compiled[1] == interpreted[1]


@given(st.lists(ints))
def test_integers_survive_the_byte_codec(values):
    writer = Writer()
    for value in values:
        writer.integer(value)
    reader = Reader(writer.finish())
    assert [reader.integer() for _ in values] == values
    reader.end()


@given(
    st.lists(st.tuples(ints, st.integers(-(2**52), 2**52) | st.integers(-4000, 4000)), min_size=4),
    st.tuples(*[st.integers(1, 300)] * 3),
)
def test_any_state_survives_any_baselines(states, gaps):
    lanes = [Lane(-(2**63), 2**63 - 1, trends=True), RealLane(1, -(2**52), 2**52, 3600)]
    free_list, versions = FreeList(Layout(lanes)), Versions(0)
    delta = DeltaCoder(free_list.layout, 0, BlobCoder())
    rows = [versions.revise(free_list, 0, 1, state) for state in states]

    def baselines():
        for at in range(3, len(states)):
            base = Baselines()
            base.count, (base.age, base.first_gap, base.second_gap) = (at + 4) % 4, gaps
            earlier = [at - min(back, max(base.count, 1)) for back in (1, 2, 3)]
            base.first, base.second, base.third = (rows[each] for each in earlier)
            base.states = tuple(states[each] for each in earlier)
            yield rows[at], base

    writer, reader = RangeCoder(delta.end_slot), RangeCoder(delta.end_slot)
    for row, base in baselines():
        delta.write(writer, versions, row, base)
    reader.read(writer.finish())
    assert [delta.read(reader, base) for _, base in baselines()] == states[3:]


@given(st.lists(st.binary(min_size=1, max_size=200), max_size=20))
def test_junk_in_a_snapshot_is_declined_or_malformed_or_in_range(payloads):
    receiver = SnapshotReceiver(Arena._tw_schema)
    for payload in payloads:
        try:
            receiver.read(payload)
        except Malformed:
            continue
    for replica in receiver.replicas.values():
        for state in replica.states:
            pairs = zip(replica.layout.lanes, state, strict=True)
            assert all(lane.blob or lane.least <= item <= lane.most for lane, item in pairs)
