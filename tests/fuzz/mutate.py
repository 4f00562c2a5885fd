"""Damages sound input in the ways that find faults in binary and text formats."""

from tickwire.codec.buffers import Writer


def _natural(value):
    writer = Writer()
    writer.natural(value)
    return writer.finish()


_EDGES = [
    _natural(2**bits + by) for bits in (7, 16, 24, 31, 32, 43, 47, 53, 62, 63) for by in (-1, 0)
]
_EDGES += [b"\0", b"\xff" * 10, b"\0\0\0\0\0\0\xf8\x7f", b"\0\0\0\0\0\0\xf0\x7f", b"\xed\xa0\x80"]
_EDGES += [b"\n", b'"', b"[" * 50, b"1e308", b"-1e308", b"e-320", b"nan", b"9" * 20, b"\x1b[2J"]


def mutated(seeds, rng):
    if rng.random() < 0.05:
        return rng.randbytes(rng.choice([rng.randrange(16), rng.randrange(1300)]))
    seed = rng.choice(seeds)
    data = bytearray(seed)
    while data == seed or rng.random() < 0.4:
        at = rng.randrange(len(data) + 1) if rng.random() < 0.8 else rng.randrange(12)
        way, span = rng.randrange(7), rng.randrange(1, 9)
        if way < 2 and at < len(data):
            data[at] ^= 1 << rng.randrange(8)
        elif way == 2:
            data[at : at + 1] = rng.randbytes(1)
        elif way == 3:
            data[at : at + rng.randrange(3)] = rng.choice(_EDGES)
        elif way == 4:
            del data[at : at + span if span < 6 else None]
        elif way == 5:
            data[at:at] = data[at : at + span] * rng.choice([1, 1, 30])
        else:
            other = rng.choice(seeds)
            data[at:] = other[rng.choice([at, rng.randrange(len(other) + 1)]) :]
    return bytes(data)
