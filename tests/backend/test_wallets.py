"""Wallets, their ledger, and atomic writes."""

import copy
import random
from collections import Counter

import pytest
from backend_instances import at_once, error_of
from economy import stored_text, whole_ledger, without_retries
from paths import code_of

from tickwire.backend import BackendError, RecordWrite
from tickwire.backend.service import storage, wallets

LARGEST = 2**53 - 1


def item(account, name, **fields):
    return RecordWrite(account=account, key=f"server/{name}", **fields)


def test_the_examples_of_the_page(site):
    red = site.signed_in()
    exec(code_of("docs/economy.md"), {"server": site.server_client(), "backend": red})
    assert red.wallet().result() == {"gold": 55}
    assert red.load("server/items/sword").result().value == {"level": 1}


def test_a_trade_happens_wholly_and_once_and_a_repeat_gets_the_first_answer(site):
    server, seller, buyer = site.server_client(), site.signed_in(), site.signed_in()
    red, blue = seller.account.id, buyer.account.id
    stock = {"wallets": {blue: {"gold": 50, "gems": 1}}, "records": [item(red, "axe", value=(1,))]}
    etag = server.write("stock", **stock).result().records[0].etag

    def trade(price=30, etag=etag, **more):
        moved = [
            item(blue, "axe", value=[1], public=True),
            item(red, "axe", delete=True, etag=etag),
        ]
        paid = {red: {"gold": price}, blue: {"gold": -price}}
        return server.write("trade", wallets=paid, records=moved, **{"reason": "an axe"} | more)

    before = seller.export().result(), buyer.export().result()
    assert error_of(trade(51)) == error_of(trade(floor=21)) == "insufficient_funds"
    assert error_of(trade(etag='"stale"')) == "conflict"
    assert (seller.export().result(), buyer.export().result()) == before

    first = trade().result()
    assert (first.balances, first.records[1]) == ({red: {"gold": 30}, blue: {"gold": 20}}, None)
    assert seller.load_for(blue, "server/axe").result().etag == first.records[0].etag
    assert seller.records().result() == []
    server.write("later", wallets={blue: {"gold": -20}}).result()
    site.ahead += 400 * 24 * 3600
    assert trade().result() == first
    assert error_of(trade(31)) == error_of(trade(reason="a saw")) == "duplicate"
    assert buyer.wallet().result() == server.wallet(blue).result() == {"gems": 1, "gold": 0}
    (entry,) = seller.ledger().result()
    assert entry.model_dump() == {
        "number": 1,
        "id": "trade",
        "reason": "an axe",
        "changes": {"gold": 30},
        "balances": {"gold": 30},
        "at": first.at,
    }


def test_paging_lists_each_entry_once_while_more_are_added(site):
    server, red = site.server_client(), site.signed_in()
    for n in range(5):
        server.write(str(n), wallets={red.account.id: {"gold": n}}).result()
    page = red.ledger(2).result()
    server.write("new", wallets={red.account.id: {"gold": 1}}).result()
    rest = server.ledger(red.account.id, before=page[-1]).result()
    assert [entry.id for entry in page + rest] == list("43210")
    assert red.ledger(before=1).result() == []
    assert error_of(red.ledger(201)) == "invalid"
    with pytest.raises(TypeError, match="one of the entries"):
        red.ledger(before="3")


def test_limits_and_the_rules_of_records(site, monkeypatch):
    monkeypatch.setattr(wallets, "MAX_CURRENCIES", 2)
    monkeypatch.setattr(storage, "MAX_RECORDS", 1)
    server, red = site.server_client(), site.player().id
    server.write("a", wallets={red: {"gold": LARGEST, "gems": 1}}, records=[item(red, 1, value=1)])
    for error, changes in [
        ("overflow", {"wallets": {red: {"gold": 1}}}),
        ("quota", {"wallets": {red: {"wood": 1}}}),
        ("quota", {"records": [item(red, 2, value=None)]}),
        ("not_found", {"wallets": {red: {"gold": -1}, "f" * 32: {"gold": 1}}}),
        ("not_found", {"records": [item("f" * 32, 1, value=1)]}),
        ("not_found", {"records": [item(red, 2, delete=True, etag="*")]}),
        ("conflict", {"records": [item(red, 1, value=2)]}),
        ("forbidden", {"records": [RecordWrite(account=red, key="diary", value=1)]}),
        ("too_large", {"records": [item(red, 1, value="x" * 300_000, etag="*")]}),
    ]:
        assert error_of(server.write("b", **changes)) == error
    swap = [item(red, 2, value=None), item(red, 1, delete=True, etag="*")]
    server.write("b", wallets={red: {"gems": -1, "wood": 1}}, records=swap)
    assert server.wallet(red).result() == {"gems": 0, "gold": LARGEST, "wood": 1}
    assert error_of(server.wallet("f" * 32)) == error_of(server.ledger("f" * 32)) == "not_found"

    for words, mistake in [
        ("fractional", lambda: server.write("c", wallets={red: {"gold": 0.5}})),
        ("less than or equal", lambda: server.write("c", wallets={red: {"gold": 2**53}})),
        ("pattern", lambda: server.write("c", wallets={"Red": {"gold": 1}})),
        ("pattern", lambda: server.write("")),
        ("only once", lambda: server.write("c", records=swap * 2)),
        ("give a value", lambda: item(red, 1)),
        ("give its etag", lambda: item(red, 1, delete=True)),
        ("not JSON compliant", lambda: item(red, 1, value=float("nan"))),
        ("greater than or equal", lambda: server.report("m", rewards={red: {"gold": -1}})),
    ]:
        with pytest.raises(ValueError, match=words):
            mistake()


def test_a_player_cannot_write_even_their_own_wallet(site):
    red = site.player()
    for caller in (red, site.credential("community", trusted=False)):
        caller("POST /writes", {"id": "mint", "wallets": {red.id: {"gold": 9}}}, 403)
        caller("PUT /results/mint", {"rewards": {red.id: {"gold": 9}}}, 403)
    assert (red("GET /wallet"), red("GET /ledger")) == ({}, [])


def test_writes_at_once_neither_overspend_nor_deadlock(site, monkeypatch):
    ids = [site.player().id for _ in range(3)]
    without_retries(monkeypatch)

    def write(id, changes):
        return site.server("POST /writes", {"id": id, "wallets": changes}, None)

    gifts = at_once(lambda: write("gift", {id: {"gold": 30} for id in ids}) for _ in range(4))
    assert {(gift.status_code, gift.text) for gift in gifts} == {(200, gifts[0].text)}
    orders = [ids[n % 3 :] + ids[: n % 3] for n in range(9)]
    answers = at_once(
        lambda n=n: write(f"spend {n}", {id: {"gold": -7} for id in orders[n]}) for n in range(9)
    )
    assert Counter(answer.status_code for answer in answers) == {200: 4, 409: 5}
    assert [site.server(f"GET /accounts/{id}/wallet") for id in ids] == [{"gold": 2}] * 3


def test_it_is_exported_and_a_deleted_account_is_in_nobody_elses_rows(site):
    server, leaver, stayer = site.server_client(), site.signed_in(), site.signed_in()
    red, blue = leaver.account.id, stayer.account.id
    gift = {"wallets": {red: {"gold": 1}, blue: {"gold": 2}}, "reason": f"from {red}"}
    server.write(f"gift:{blue}{red}", records=[item(red, red, value=1)], **gift)
    server.write(f"referral:{red}", wallets={blue: {"gold": 4}})
    server.report(f"solo-{red}", rewards={blue: {"gold": 8}}).result()
    export = leaver.export().result()
    assert export["wallet"] == {"gold": 1}
    assert export["ledger"] == [entry.model_dump() for entry in leaver.ledger().result()] != []

    leaver.delete_account().result()
    assert red not in stored_text(site)
    assert [(entry.id, entry.reason) for entry in stayer.ledger().result()] == [
        ("solo-deleted", "match"),
        ("referral:deleted", ""),
        (f"gift:{blue}deleted", "from deleted"),
    ]
    again = server.write(f"gift:{blue}{red}", records=[item(red, red, value=1)], **gift).result()
    assert (again.balances, stayer.wallet().result()) == ({blue: {"gold": 2}}, {"gold": 14})


class Model:
    """What the backend should do, with plain dicts."""

    def __init__(self, ids):
        self.wallets, self.records, self.done = {id: {} for id in ids}, {}, {}

    def write(self, id, changes):
        """Gives the balances of the answer, or the error."""
        if id in self.done:
            return self.done[id][1] if self.done[id][0] == changes else "duplicate"
        wallets, records = copy.deepcopy((self.wallets, self.records))
        for account, amounts in changes["wallets"].items():
            for name, amount in amounts.items():
                wallets[account][name] = wallets[account].get(name, 0) + amount
                if amount < 0 and wallets[account][name] < changes["floor"]:
                    return "insufficient_funds"
        for each in changes["records"]:
            exists = (each.account, each.key) in records
            if each.etag == "stale" or (each.etag is None and exists):
                return "conflict"
            if each.delete and not exists:
                return "not_found"
            records[each.account, each.key] = each.value
            if each.delete:
                del records[each.account, each.key]
        left = {a: {name: wallets[a][name] for name in v} for a, v in changes["wallets"].items()}
        self.wallets, self.records, self.done[id] = wallets, records, (changes, left)
        return left


def test_random_writes_do_what_a_plain_dict_does(site):
    rng, server = random.Random(1), site.server_client()
    ids = [site.player().id for _ in range(3)]
    model, sent, outcomes = Model(ids), [], set()

    def some(choices, least=0):
        return rng.sample(choices, rng.randint(least, 2))

    def record(account):
        if rng.random() < 0.3:
            return item(account, "bag", delete=True, etag="*")
        return item(account, "bag", value=rng.random(), etag=rng.choice([None, "*", "*", "stale"]))

    for _ in range(80):
        amounts = {a: {c: rng.randint(-6, 9) for c in some(["gold", "gems"], 1)} for a in some(ids)}
        records = [record(account) for account in some(ids)]
        new = {"wallets": amounts, "records": records, "floor": rng.choice([0, 0, -5, 3])}
        sent.append(
            rng.choice(sent) if rng.random() < 0.2 < len(sent) else (rng.randrange(90), new)
        )
        id, changes = sent[-1]
        try:
            answer = server.write(str(id), **changes).result().balances
        except BackendError as error:
            outcomes.add(answer := error.error)
        assert answer == model.write(id, changes)
    assert outcomes == {"duplicate", "insufficient_funds", "conflict", "not_found"}
    for id in ids:
        assert server.wallet(id).result() == model.wallets[id] == whole_ledger(server, id)[1]
        bag = server.load_for(id, "server/bag").result()
        assert (bag and bag.value) == model.records.get((id, "server/bag"))
