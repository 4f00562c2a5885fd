"""The one way into a client, for the cheats, the fuzzers and the few tests that must see inside."""


def core_of(client):
    return client._core


def link_of(client):
    return core_of(client).router.home


def connection_of(client):
    """The encrypted connection to its server."""
    return link_of(client).connection.established


def transport_of(client):
    return link_of(client).connection.transport


def handshake_of(client):
    return link_of(client).connection._handshake


def clear_calls(client):
    """Forget the server's calls that are waiting to run."""
    link_of(client).calls._ordered.clear()
    link_of(client).calls._unordered.clear()


def migration_of(client):
    """A guest's election, and its copy of the match."""
    return core_of(client).router._election, core_of(client).router._snapshot


def guesses_of(client):
    """By an entity's id, the last of another player's inputs that the client was sent with it."""
    shape, replicas = core_of(client).view.schema.controls, link_of(client).receiver.replicas
    return {
        id: shape.from_wire(each.input, core_of(client).view)
        for id, each in replicas.items()
        if each.input
    }
