"""Friends on a backend that a test has started, and the rows that say where they are."""

from tickwire.backend.service import friend_tasks, tables


def befriend(one, other):
    """Each is a client, or a plain HTTP caller."""
    for asker, asked in ((one, other), (other, one)):
        if callable(asker):
            asker(f"PUT /friends/{asked.id}")
        else:
            asker.add_friend(asked.account).result()


def put_online(site, account, seconds=3600, server=None, room="", match=None):
    """Give an account only a running client, or only a seat on a `server`, or with 0 s neither."""

    def write(db):
        for table in (tables.presence, tables.attendance):
            db.delete(table, account=account)
        if server:
            db.insert(tables.attendance, account=account, server=server, room=room, match_id=match)
        elif seconds:
            db.insert(tables.presence, account=account, client="test", expires=db.now + seconds)

    site.database.write(write)


def run_tasks(site):
    """Do now what the backend would do within a second."""
    friend_tasks.run(site.database)


def states(player):
    return {each["id"]: each["state"] for each in player("GET /friends")}


def news(player, after=0):
    """A caller's notices, without those of friends' status, which can come at any time."""
    return [each for each in player("GET /notices", after=after) if each["kind"] != "status"]


def heard(player, *kinds):
    """The kind and subject of each of a caller's notices of these kinds, or else of its `news`."""
    found = [n for n in player("GET /notices") if n["kind"] in kinds] if kinds else news(player)
    return [(each["kind"], each["subject"]) for each in found]


def texts(player, chat, **page):
    return [each["text"] for each in player(f"GET /chats/{chat}/messages", **page)]


def say(player, chat, text, expect=200):
    return player(f"POST /chats/{chat}/messages", {"text": text}, expect)
