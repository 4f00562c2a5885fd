"""A live game: two friends dig for gold, are paid, buy faster boots, and play again.

    tickwire backend
    tickwire serve gold_rush:LiveRush --rooms --backend localhost:7780
    python gold_rush.py localhost:7780 ann bob
    python gold_rush.py localhost:7780 bob ann

Move with the arrows. After a match, B buys boots and Enter asks for a rematch.
"""

import argparse
import os
import secrets
import sys

import pygame

import tickwire as tw
from tickwire.backend import Backend, BackendError, Online, Queue, RecordWrite

WIDTH, HEIGHT, NUGGETS, PRICE = 640, 480, 6, 4


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)


class Digger(tw.Entity):
    x: float = WIDTH / 2
    y: float = HEIGHT / 2
    name: str = ""
    boots: int = 0
    gold: int = tw.field(audience="owner")

    def control(self, controls: Controls, dt: float) -> None:
        speed = 250 + 25 * min(self.boots, 8)
        self.x = min(max(self.x + controls.dx * speed * dt, 0), WIDTH)
        self.y = min(max(self.y + controls.dy * speed * dt, 0), HEIGHT)


class Nugget(tw.Entity):
    x: float
    y: float


class Rush(tw.Game):
    """What clients know. Set RELEASE to try a new version beside the old."""

    controls, entities = Controls, (Digger, Nugget)
    game_version = os.environ.get("RELEASE", "1")
    is_over: bool = False

    @tw.rpc("server", rate=5)
    def buy_boots(self) -> None:
        raise tw.Refused("the shop is closed")


class LiveRush(Rush, Online):
    """What servers run."""

    queue = Queue(name="rush", teams=1, size=2)

    def on_start(self) -> None:
        self.diggers, self.payment = set(), None
        for _ in range(NUGGETS):
            x, y = self.random.uniform(40, WIDTH - 40), self.random.uniform(60, HEIGHT - 40)
            self.world.spawn(Nugget(x=x, y=y))

    async def on_join(self, player: tw.Player) -> None:
        account = player.account
        loadout = await self.backend.load_for(account.id, "server/loadout")
        wallet = await self.backend.wallet(account.id)
        boots, gold = loadout.value["boots"] if loadout else 0, wallet.get("gold", 0)
        self.world.spawn(Digger(name=account.name or "", boots=boots, gold=gold), owner=player)
        self.diggers.add(account.id)

    def step(self, dt: float) -> None:
        if len(self.diggers) < 2 or self.payment:  # The match begins when both have come.
            return
        for digger in self.world.all(Digger):
            for nugget in self.world.all(Nugget):
                if tw.math.dist((digger.x, digger.y), (nugget.x, nugget.y)) < 24:
                    self.world.despawn(nugget)
        if not self.world.all(Nugget):
            self.payment = self.start_task(self.pay())

    async def pay(self) -> None:
        rewards = {account: {"gold": NUGGETS} for account in self.diggers}
        receipt = await self.backend.report(self.room_name, rewards=rewards)
        for digger in self.world.all(Digger):
            digger.gold = receipt.balances[digger.owner.account.id]["gold"]
        self.is_over = True

    async def buy_boots(self) -> None:
        """The gold and the loadout change together, and each pair of boots is bought only once."""
        account, (digger,) = self.caller.account.id, self.caller.owned(Digger)
        boots = digger.boots + 1
        loadout = RecordWrite(
            account=account, key="server/loadout", value={"boots": boots}, etag="*"
        )
        try:
            receipt = await self.backend.write(
                f"boots:{account}:{boots}",
                wallets={account: {"gold": -PRICE}},
                records=[loadout],
                reason="boots",
            )
        except BackendError as error:
            if error.error != "insufficient_funds":
                raise
            raise tw.Refused(f"boots cost {PRICE} gold") from None
        if digger.owner.connected and boots > digger.boots:
            digger.boots, digger.gold = boots, receipt.balances[account]["gold"]


class Window:
    def __init__(self) -> None:
        pygame.init()
        self.screen, self.clock = pygame.display.set_mode((WIDTH, HEIGHT)), pygame.time.Clock()
        self.font = pygame.font.Font(None, 26)

    def draw(self, words: str, view: tw.World | None = None) -> set[int]:
        """Returns the keys that have been pressed."""
        self.screen.fill("sienna4")
        for nugget in view.all(Nugget) if view else ():
            pygame.draw.circle(self.screen, "gold", (nugget.x, nugget.y), 8)
        for digger in view.all(Digger) if view else ():
            pygame.draw.circle(self.screen, "skyblue", (digger.x, digger.y), 16)
            label = self.font.render(digger.name, True, "white")
            self.screen.blit(label, label.get_rect(midtop=(digger.x, digger.y + 18)))
        self.screen.blit(self.font.render(words, True, "white"), (12, 12))
        pygame.display.flip()
        self.clock.tick(60)
        events = pygame.event.get()
        if any(event.type == pygame.QUIT for event in events):
            sys.exit()
        return {event.key for event in events if event.type == pygame.KEYDOWN}

    def wait(self, call, words: str = "Waiting for the backend"):
        while not call.done:
            self.draw(words)
        return call.result()


def team_up(window: Window, backend: Backend, friend: str) -> bool:
    """Befriend them, and get into one party. Returns whether this player leads it."""
    wait, words = window.wait, f"Waiting for {friend}"
    while True:
        try:
            if wait(backend.add_friend(friend)).state == "friend":
                break
        except BackendError as error:
            if error.error != "not_found":  # They may have yet to sign up.
                raise
        wait(backend.notices(wait=1), words)
    if backend.account.name < friend:
        wait(backend.new_party(seats=2))
        wait(backend.invite(friend))
        while wait(backend.group()).taken < 2:
            wait(backend.notices(wait=1), words)
        return True
    while not (invitations := wait(backend.invitations())):
        wait(backend.notices(wait=1), words)
    wait(backend.accept_invitation(invitations[0]))
    return False


def play(window: Window, client: tw.Client[Rush], is_bot: bool) -> Digger:
    """Play a match, and shop after it. Returns this player's digger."""
    while not client.connected:
        client.update()
        window.draw("Loading")
    (me,), purchase = client.player.owned(Digger), None
    while True:
        keys, nuggets = pygame.key.get_pressed(), client.view.all(Nugget)
        dx, dy = keys[pygame.K_RIGHT] - keys[pygame.K_LEFT], keys[pygame.K_DOWN] - keys[pygame.K_UP]
        if is_bot and nuggets:
            gaps = nuggets[0].x - me.x, nuggets[0].y - me.y
            dx, dy = ((gap > 10) - (gap < -10) for gap in gaps)
        client.update(Controls(dx=dx, dy=dy))
        hint = (purchase and purchase.reason) or "B buys boots, and Enter plays again"
        words = f"{me.gold} gold, {me.boots} boots. {hint if client.game.is_over else 'Dig!'}"
        pressed = window.draw(words, client.view)
        if client.game.is_over and not (purchase and purchase.status == "pending"):
            if pygame.K_RETURN in pressed or (is_bot and purchase):
                return me
            if pygame.K_b in pressed or is_bot:
                purchase = client.game.buy_boots()


def main() -> None:
    parser = argparse.ArgumentParser(description="Two friends dig for gold.")
    for name in ("url", "name", "friend"):
        parser.add_argument(name)
    parser.add_argument("--bot", type=int, default=0, help="Play so many matches by itself.")
    options, window = parser.parse_args(), Window()
    backend = Backend(options.url, f"{options.name}.session", game=Rush)
    if window.wait(backend.sign_in()).name is None:
        window.wait(backend.register(options.name, secrets.token_urlsafe()))
    leads = team_up(window, backend, options.friend)
    search = backend.find_match("rush") if leads else backend.wait_for_match()
    for number in range(1, options.bot + 1 if options.bot else sys.maxsize):
        match = window.wait(search, "Finding a server")
        print(f"Match {number} begins.", flush=True)
        with tw.connect(Rush, match) as client:
            me = play(window, client, bool(options.bot))
        print(f"Match {number} leaves {me.gold} gold and {me.boots} boots.", flush=True)
        search = backend.rematch() if number != options.bot else None


if __name__ == "__main__":
    try:
        main()
    except (BackendError, tw.Disconnected) as error:
        sys.exit(str(error))
