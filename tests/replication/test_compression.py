import random
import zlib

import pytest
from support import joined, run_until

import tickwire as tw
from tickwire.codec.buffers import Malformed, Writer
from tickwire.replication.compression import unpacked
from tickwire.testing import Link

WORDS = ["north", "river", "stone", "keep", "ember", "and", "the", "of"]
PROSE = " ".join(random.Random(1).choices(WORDS, k=40_000))
SECRET = random.Random(2).randbytes(400).hex()
GUESS = random.Random(3).randbytes(400).hex()


class Diary(tw.Entity):
    secret: str = tw.field(audience="owner")
    chat: str
    inbox: list[str] = tw.field(audience="owner")

    @tw.rpc("owner")
    def both(self, secret: str, chat: str) -> None:
        self.game.got.append((secret, chat))

    @tw.rpc("owner")
    def several(self, lines: list[str]) -> None:
        self.game.got.append(lines)


class Library(tw.Game):
    entities = (Diary,)
    level: list[int]
    lines: list[str]

    def __post_init__(self):
        self.got = []

    def on_join(self, player):
        self.diary = self.world.spawn(Diary(), owner=player)

    @tw.rpc("all")
    def down(self, data: bytes) -> None:
        self.got.append(data)

    @tw.rpc("server")
    def up(self, text: str) -> str:
        return text.upper()


def cost(action):
    """The bytes up and down, over what an idle connection takes."""
    link = Link(0.05)
    sim, client = joined(Library, link)
    totals = [(link.bytes_up, link.bytes_down)]
    for act in (lambda *_: None, action):
        act(sim, client)
        sim.run(5)
        totals.append((link.bytes_up, link.bytes_down))
    return sim, client, *(c - 2 * b + a for a, b, c in zip(*totals, strict=True))


def test_a_large_call_and_its_result_are_compressed():
    requests = []
    _, _, up, down = cost(lambda sim, client: requests.append(client.game.up(PROSE)))
    assert requests[0].result == PROSE.upper()
    assert max(up, down) < len(PROSE) / 3


def test_large_fields_are_compressed():
    def fill(sim, client):
        sim.game.level, sim.game.lines = [1, 1, 1, 2, 3] * 40_000, PROSE.split()

    sim, client, _, down = cost(fill)
    assert (client.game.level, client.game.lines) == (sim.game.level, sim.game.lines)
    assert down < 400_000 / 4


def test_what_does_not_compress_costs_no_more_for_the_attempt():
    data = random.Random(1).randbytes(200_000)
    _, client, _, down = cost(lambda sim, client: sim.game.down(data))
    assert client.game.got == [data]
    assert down < len(data) * 1.07


def test_the_largest_value_can_be_all_zeros():
    sim, client = joined(Library)
    sim.game.down(bytes(2**24))
    run_until(sim, lambda: client.game.got, limit=3)
    assert client.game.got == [bytes(2**24)]


def test_a_burst_that_unpacks_to_a_great_deal_is_spread_over_ticks():
    ticks = []

    class Counting(Library):
        @tw.rpc("server")
        def zeros(self, data: bytes) -> None:
            ticks.append(self.tick)

    link = Link(0.05)
    sim, client = joined(Counting, link)
    client.game.zeros(b"held up")
    link.up.loss = 1
    sim.run(0.05)
    link.up.loss = 0
    for _ in range(8):
        client.game.zeros(bytes(2**23))
    sim.run(0.05)
    sim.stall(2)
    run_until(sim, lambda: len(ticks) == 9)
    assert max(map(ticks.count, ticks)) <= 4


def set_fields(diary, text):
    diary.secret, diary.chat = SECRET, text


def set_list(diary, text):
    diary.inbox = [SECRET, text]


def call_twice(diary, text):
    diary.both(SECRET, "")
    diary.both("", text)


@pytest.mark.parametrize(
    "send",
    [
        set_fields,
        set_list,
        call_twice,
        lambda diary, text: diary.both(SECRET, text),
        lambda diary, text: diary.several([SECRET, text]),
    ],
)
def test_a_right_guess_at_a_secret_takes_as_many_bytes_as_a_wrong_one(send):
    right, wrong = (
        cost(lambda sim, client, text=text: send(sim.game.diary, text))[3]
        for text in (SECRET, GUESS)
    )
    assert right == pytest.approx(wrong, abs=8)
    assert right > 800


def packed(*chunks):
    writer = Writer()
    writer.byte(6)
    for size, data in chunks:
        writer.natural(size)
        writer.sized(data)
    return writer.finish()


def deflated(size):
    return zlib.compress(bytes(size), 9, -15)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (packed((10**7, deflated(10**7))), "too large"),
        (packed(*[(2**23, deflated(2**23).ljust(2**17, b"\0"))] * 3), "too large"),
        (packed((300, deflated(200))), "cut short"),
        (packed((100, b"\xff" * 9)), "damaged"),
    ],
    ids=["bomb", "over the limit", "short", "junk"],
)
def test_a_bad_compressed_message_is_refused(message, words):
    with pytest.raises(Malformed, match=words):
        unpacked(message)
