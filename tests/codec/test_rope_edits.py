"""An edited rope is the same as one that is made from its items."""

import random

from tickwire.codec.rope import checksum, joined, with_splices


def test_edits_that_keep_or_change_the_length_leave_size_and_indexes_right():
    rng = random.Random(1)
    items = [rng.randbytes(rng.randint(1, 3)) for _ in range(2000)]
    rope = joined(b"", True, items)
    for _ in range(200):
        splices = []
        for start in sorted(rng.sample(range(0, len(items) - 60, 60), 2)):
            removed = rng.choice([1, 1, 1, 2, 50])
            added = rng.choice([removed] * 4 + [removed - 1, removed + 1])
            new = [rng.randbytes(rng.randint(1, 3)) for _ in range(added)]
            splices.append((start, start + removed, new))
        rope, items = rope.edited(splices), with_splices(items, splices)
        fresh, at = joined(b"", True, items), rng.randrange(len(items))
        assert rope == fresh and len(rope) == len(bytes(fresh)) and rope.item(at) == items[at]
    assert checksum(rope) == checksum(fresh)
