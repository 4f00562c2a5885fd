"""Join codes through real routers: network namespaces, veth and nftables."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
import time

import pytest
from arena import Arena, Controls, Ship
from migrating_game import Card, MigratingGame
from namespaces import Internet, can_isolate
from paths import HELPERS
from support import failure, own, play_until, running, tickwire

import tickwire as tw

pytestmark = [
    pytest.mark.nat,
    pytest.mark.skipif(
        not (can_isolate() and shutil.which("nft") and shutil.which("conntrack")),
        reason="needs iproute2, nftables, conntrack, and the right to make a network namespace",
    ),
]

CONE, SYMMETRIC = "masquerade", "masquerade fully-random"


class World(Internet):
    def backend(self, data, *options):
        """On a machine of its own, or again on the last one."""
        self.cloud = getattr(self, "cloud", None) or self.machine()
        arguments = "backend", "--public", "--insecure", "--data", data, *options
        with self.cloud.entered():
            process, _ = self.enter_context(
                running(*arguments, until="Backend: ", cwd=data, port=7780)
            )
        self.url = f"http://{self.cloud.address}:7780"
        return process

    def start(self, machine, make, *arguments, **options):
        with machine.entered():
            end = self.enter_context(make(*arguments, **{"via": self.url, **options}))
        end.update = machine.entered()(end.update)  # since that may open sockets
        return end

    def pair(self, here, there, game=Arena):
        host = self.start(here, tw.host, game)
        guest = self.start(there, tw.connect, game, host.code)
        play_until(lambda: all(len(end.view.all(Ship)) == 2 for end in (host, guest)), host, guest)
        return host, guest

    def host_process(self, machine, *via):
        command = [sys.executable, HELPERS / "migrating_game.py", *via]
        with machine.entered():
            process = self.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            )
        self.callback(process.kill)
        return process, process.stdout.readline().strip()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with World() as world:
        world.backend(tmp_path_factory.mktemp("backend"))
        yield world


@pytest.fixture
def world(shared):
    with World(shared) as world:
        world.url = shared.url
        yield world


def longest_stall(guest, *others, seconds):
    """In which the server did not act on the guest's input, or the guest saw no new tick."""
    began = moved_at = ticked_at = time.monotonic()
    longest, x, tick, direction = 0, None, None, 1
    while (now := time.monotonic()) < began + seconds:
        guest.update(Controls(dx=direction))
        for other in others:
            other.update()
        seen = others[0].view.get(own(guest).id).x
        # It turns whenever it is seen to obey, so input that is only held does not count.
        if x is not None and (seen - x) * direction > 0:
            moved_at, direction = now, -direction
        ticked_at = now if guest.game.tick != tick else ticked_at
        x, tick = seen, guest.game.tick
        longest = max(longest, now - moved_at, now - ticked_at)
        time.sleep(0.005)
    print(f"longest stall: {longest:.2f} s, on the path {guest.path}")
    return longest


def flush(machine):
    machine.router.command("conntrack", "--flush")


def test_two_homes_connect_directly_and_outlast_a_flush_and_the_backend(world, tmp_path):
    backend = world.backend(tmp_path)
    (here,), (there,) = world.home(), world.home()
    host, guest = world.pair(here, there)
    play_until(lambda: guest.path == "direct", host, guest)
    assert re.fullmatch(r"[0-9A-Z]{4}-[0-9A-Z]{4}", host.code)
    addresses = host.server.call(lambda game: {player.address for player in game.players})
    assert addresses.result() == {"127.0.0.1", there.router.address}
    backend.kill()
    backend.wait()
    for machine in (here, there):
        flush(machine)
        assert longest_stall(guest, host, seconds=2.2) < 2
    assert guest.path == "direct" and guest.connected
    world.backend(tmp_path)
    deadline, late = time.monotonic() + 20, None
    while not (late and late.connected):  # the host finds the backend again, under the same code
        assert time.monotonic() < deadline
        late = late if late and not late.error else world.start(there, tw.connect, Arena, host.code)
        with contextlib.suppress(tw.Disconnected):
            play_until(lambda late=late: late.connected, late, host, guest)


@pytest.mark.parametrize("nats", [(SYMMETRIC, CONE), (CONE, SYMMETRIC)])
def test_with_fully_random_on_either_side_play_goes_through_the_relay(world, nats):
    machines = [world.home(nat)[0] for nat in nats]
    host, guest = world.pair(*machines)
    longest_stall(guest, host, seconds=0.5)
    flush(machines[nats.index(SYMMETRIC)])
    assert longest_stall(guest, host, seconds=2.2) < 2
    assert guest.path == "relay"


def test_two_behind_one_router_connect_locally_and_then_need_no_internet(world):
    here, there = world.home(SYMMETRIC, machines=2)
    host, guest = world.pair(here, there)
    play_until(lambda: guest.path == "local", host, guest)
    here.router.run("link set wan down")
    assert longest_stall(guest, host, seconds=2.2) < 2


def test_ipv6_gives_a_direct_path_where_ipv4_has_none(world):
    (here,), (there,) = (world.home(SYMMETRIC, ipv6=True) for _ in range(2))
    host, guest = world.pair(here, there)
    play_until(lambda: guest.path == "direct", host, guest)
    here.router.drop("meta nfproto ipv4", "forward")
    assert longest_stall(guest, host, seconds=2.2) < 2


def test_play_moves_to_a_better_path_with_no_break_and_back_when_it_fails(world):
    (here,), (there,) = world.home(), world.home()
    block = f"ip daddr {here.router.address}"
    there.router.drop(block, "forward")
    host, guest = world.pair(here, there)
    longest_stall(guest, host, seconds=0.5)
    assert guest.path == "relay"
    there.router.undrop()
    play_until(lambda: guest.path == "direct", host, guest)
    longest_stall(guest, host, seconds=0.5)
    assert guest.stats.loss_up == guest.stats.loss_down == 0
    there.router.drop(block, "forward")
    assert longest_stall(guest, host, seconds=2.2) < 2
    play_until(lambda: guest.path == "relay", host, guest)


def test_peers_meet_by_a_code_and_play_on_without_their_starter(world):
    machines = [world.home(nat)[0] for nat in (CONE, CONE, SYMMETRIC)]
    starter = world.start(machines[0], tw.Peer, Arena, players=2)
    others = [world.start(machine, tw.Peer, Arena, starter.code) for machine in machines[1:]]
    peers = [starter, *others]
    play_until(lambda: all(len(p.view.all(Ship)) == 3 and p.connected for p in peers), *peers)
    assert others[1].path == "relay"
    starter.close()
    tick = starter.confirmed_tick + 30
    play_until(
        lambda: min(p.confirmed_tick for p in others) > tick, *others, controls=Controls(dx=1)
    )
    assert others[0].checksums[tick] == others[1].checksums[tick]


def play_on(process, clients):
    """Kill the host, and give the seconds until all steer their own ships again."""
    play_until(lambda: all(c.connected and c.host for c in clients), *clients)
    settled = time.monotonic() + 1.5
    play_until(lambda: time.monotonic() > settled, *clients, controls=Controls(dx=1))
    before = [(own(c), own(c).x, own(c, Card).score) for c in clients]
    process.kill()
    killed = time.monotonic()

    def have_moved():
        ships = [ship for c in clients for ship in c.view.all(Ship)]
        return all(c.connected for c in clients) and all(ship.y > 0.2 for ship in ships)

    play_until(have_moved, *clients, controls=Controls(dy=1))
    took = time.monotonic() - killed
    for client, (ship, x, score) in zip(clients, before, strict=True):
        assert own(client) is ship and ship.x > x - 5 and own(client, Card).score == score
    assert len({c.host.id for c in clients}) == sum(c.server is not None for c in clients) == 1
    print(f"playing again after {took:.2f} s")
    return took


def test_after_the_host_is_killed_the_others_play_on_and_the_code_leads_to_them(world):
    process, code = world.host_process(world.home()[0], world.url)
    machines = [world.home(nat)[0] for nat in (CONE, SYMMETRIC, CONE)]
    clients = [world.start(machine, tw.connect, MigratingGame, code) for machine in machines]
    assert play_on(process, clients) < 5
    late = world.start(machines[1], tw.connect, MigratingGame, code)
    play_until(lambda: late.connected and len(late.view.all(Ship)) == 4, late, *clients)


def test_a_lone_guest_has_the_relay_as_its_witness(world):
    process, code = world.host_process(world.home()[0], world.url)
    assert play_on(process, [world.start(world.home()[0], tw.connect, MigratingGame, code)]) < 5


def test_on_one_network_migration_needs_no_backend(world):
    here, *machines = world.home(machines=3)
    process, invite = world.host_process(here)
    clients = [
        world.start(machine, tw.connect, MigratingGame, invite, via=None) for machine in machines
    ]
    assert play_on(process, clients) < 5
    backup_host, last = sorted(clients, key=lambda client: client.server is None)
    with here.entered():
        assert [found.invite for found in tw.discover(MigratingGame, 0.3)] == [
            backup_host.server.invite
        ]
    backup_host.close()
    play_until(
        lambda: last.connected and last.server and len(last.game.players) == 1, last, limit=9
    )


def test_a_code_opens_nothing_else_and_the_doctor_says_what_is_in_the_way(world):
    here, there = world.home(machines=2)
    host = world.start(here, tw.host, Arena)

    def doctor(code, via=world.url):
        with there.entered():
            return json.loads(tickwire("doctor", code, "--via", via, "--json").stdout)

    assert doctor(host.code)["checks"]["Path"] == "local"
    assert doctor("0000-0000")["problem"] == "code"
    assert doctor(host.code, world.url + "/wrong")["problem"] == "backend"
    there.router.drop("udp dport 7780", "forward")
    with there.entered():
        assert tw.discover(Arena, 0.2) == []
        stranger = tw.connect(Arena, f"192.168.1.{4 * here.router.number}")
        stranger.update()
        assert doctor(host.code)["problem"] == "udp"
        assert failure(stranger).cause is tw.Cause.TIMEOUT


def test_the_demo_is_joined_by_its_code(world):
    (here,), (there,) = world.home(), world.home()
    arguments = "demo", "--headless", "--via", world.url, "--seconds"
    with here.entered(), running(*arguments, 30, until="To join: .*\n", cwd=HELPERS) as (_, said):
        how = said.partition("To join: tickwire ")[2].split()
        with there.entered():
            result = tickwire(*how, "--headless", "--seconds", 1)
    assert re.search(r"Path +direct", result.stdout) and "4 players" in result.stdout


@pytest.mark.parametrize("nat", [CONE, SYMMETRIC], ids=["direct", "relayed"])
@pytest.mark.parametrize("fate", ["plays on", "kicked", "banned"])
def test_a_guest_who_wakes_at_another_address(world, nat, fate):
    (here,), (there,) = world.home(nat), world.home(nat)
    host, guest = world.pair(here, there)
    id, router = guest.player.id, there.router
    moved_to = f"203.0.113.{router.number + 128}"
    if fate == "kicked":
        host.server.call(lambda game: game.kick(next(p for p in game.players if p.id == id)))
    elif fate == "banned":
        host.server.bans.add(address=moved_to)
    router.run("address flush dev wan", f"address add {moved_to}/24 dev wan")
    flush(there)
    time.sleep(5)  # The relay gives a member up after three seconds.
    began = time.monotonic()
    if fate == "plays on":
        said = guest.game.say("awake")
        play_until(lambda: said.status == "confirmed", host, guest)
        assert moved_to in host.server.call(lambda g: [p.address for p in g.players]).result()
    else:
        assert failure(guest).cause == fate
    print(f"{fate} after {time.monotonic() - began:.2f} s")
