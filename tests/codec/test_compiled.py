import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from arena import Arena
from hypothesis import given
from hypothesis import strategies as st
from integers import ints
from paths import HELPERS

import tickwire
from tickwire._build import is_compiled
from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.replication.snapshot_receiver import SnapshotReceiver


@pytest.mark.slow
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
