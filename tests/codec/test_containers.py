from hypothesis import given
from hypothesis import strategies as st

from tickwire.codec.containers import BitSet, IntList, IntMap

# Predicted ids differ only in their high bits, and ordinary ones only in their low bits.
keys = st.integers(0, 40) | st.integers(0, 40).map(lambda tick: 1 << 62 | tick << 28)


@given(st.lists(keys | st.just(2**63 - 1), max_size=300))
def test_a_map_agrees_with_a_dict_as_keys_come_and_go(toggled):
    ours, theirs = IntMap(), {}
    for value, key in enumerate(toggled):
        if theirs.pop(key, None) is None:
            theirs[key] = value
            ours.add(key, value)
        else:
            ours.remove(key)
        assert ours.count == len(theirs)
    assert {key: ours.get(key) for key in toggled} == {key: theirs.get(key, -1) for key in toggled}


@given(st.lists(st.tuples(st.sampled_from(["add", "add", "discard", "pop"]), st.integers(0, 700))))
def test_a_bit_set_agrees_with_a_set(steps):
    ours, theirs = BitSet(), set()
    for step, member in steps:
        if step == "add":
            assert ours.add(member) == (member not in theirs)
            theirs.add(member)
        elif step == "discard":
            ours.discard(member)
            theirs.discard(member)
        elif theirs:
            assert ours.pop_lowest() == min(theirs)
            theirs.remove(min(theirs))
    assert [ours.pop_lowest() for _ in range(ours.count)] == sorted(theirs)


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60))))
def test_a_list_that_is_used_as_a_queue_keeps_its_order_and_does_not_grow(steps):
    ours, theirs, most = IntList(), [], 0
    for added, taken in steps:
        for value in range(added):
            ours.append(value - 2**63)
            theirs.append(value - 2**63)
        most = max(most, len(theirs))
        ours.start += min(taken, len(theirs))
        del theirs[:taken]
        assert [ours.items[at] for at in range(ours.start, ours.end)] == theirs
    assert len(ours.items) <= 2 * most + 8
