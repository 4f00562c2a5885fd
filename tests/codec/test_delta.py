"""States, as the server stores them and codes them against baselines."""

import random
from itertools import accumulate

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from integers import ints

from tickwire.codec.blob_delta import BlobCoder
from tickwire.codec.delta import COMMON_SLOTS, Baselines, DeltaCoder
from tickwire.codec.entropy import RangeCoder
from tickwire.codec.lanes import Lane, Layout, RealLane
from tickwire.codec.versions import Versions


@given(
    st.lists(st.tuples(ints, st.integers(-(2**52), 2**52) | st.integers(-4000, 4000)), min_size=4),
    st.tuples(*[st.integers(1, 300)] * 3),
)
def test_any_state_survives_any_baselines(states, gaps):
    lanes = [Lane(-(2**63), 2**63 - 1, trends=True), RealLane(1, -(2**52), 2**52, 3600)]
    assert_round_trip(Layout(lanes), states, gaps)


step = st.sampled_from([0, 0, 0, 0, 1, -1, 7, -7, 8, -8, 9, 300])
rare = st.sampled_from([0] * 15 + [1])


@given(
    st.lists(st.tuples(rare, rare, step, step, rare), min_size=12),
    st.tuples(*[st.integers(1, 2)] * 3),
)
def test_lanes_that_rest_move_steadily_and_jump_survive_inside_and_outside_the_body(steps, gaps):
    lanes = [Lane(-(2**40), 2**40, trends=0 < at < 4) for at in range(5)]
    states = list(map(tuple, np.add(steps, [0, 0, 0, 50, 0]).cumsum(axis=0).tolist()))
    assert_round_trip(Layout(lanes, body=range(2, 4)), states, gaps)


def test_a_version_keeps_its_state_for_its_lifetime_and_its_rows_are_then_reused():
    layout, rng = Layout([Lane(0, 9999)] * 5, body=range(2, 4)), random.Random(1)
    versions, current, kept = Versions(5), {}, []
    for versions.tick in range(2000):
        id = rng.randrange(4)
        if id in current and rng.random() < 0.1:
            versions.retire(layout, current.pop(id))
        else:
            state = (rng.random() < 0.2, 3, versions.tick, rng.randrange(2), rng.random() < 0.2)
            current[id] = versions.revise(layout, current.get(id, 0), id, state)
            kept.append((versions.tick, current[id], state))
        for tick, version, state in kept[-6:]:
            assert tick < versions.tick - 5 or versions.state(layout, version) == state
    assert max(each[1] for each in kept) < 200


def assert_round_trip(layout, states, gaps):
    versions = Versions(0)
    delta = DeltaCoder(layout, 0, COMMON_SLOTS, BlobCoder())
    revisions = accumulate(states, lambda old, new: versions.revise(layout, old, 1, new), initial=0)
    rows = list(revisions)[1:]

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
