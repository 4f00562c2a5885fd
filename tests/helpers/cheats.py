"""Ways to make a client misbehave. Each skips the checks that an honest one makes."""

from tickwire.game.events import Request
from tickwire.replication import input_commands
from tickwire.replication.compression import MessageBody
from tickwire.replication.messages import CallMessage


def rewrite_commands(client, change):
    """`change(command)` alters each tick's input before it is sent."""
    take = client._inputs.take

    def forged(tick, moment):
        command = take(tick, moment)
        change(command)
        return command

    client._inputs.take = forged


def send_inputs(client, ticks, state, fixes=b""):
    """In place of the client's own, for whichever ticks it likes."""
    batch = [input_commands.InputCommand(tick, state, client._timeline.moment) for tick in ticks]
    batch[-1].fixes = fixes
    client._line.connection.send_state(input_commands.encode(batch, client._schema), 0)


def call(client, name, target=0, arguments=b"", answered=True):
    """Any RPC of the game, on any id, with any bytes."""
    number, rpc = next(pair for pair in enumerate(client._schema.rpcs) if pair[1].name == name)
    message = CallMessage(number, rpc, target, b"")
    if answered:
        message.tick = client._requests = client._requests + 1
    client._line.send(MessageBody([(arguments, True)]).after(message.start()), message.delivery)
    if not answered:
        return None
    request = Request()
    client._calls.expect(message.tick, rpc, request)
    return request


def wiretap(client):
    """Every state that the client decodes, drawn or not, by its tick and entity id."""
    found, receiver, handle = {}, client._receiver, client._handle

    def tapped(*arguments):
        handle(*arguments)
        for id, replica in receiver.replicas.items():
            for tick, state in zip(replica.ticks, replica.states, strict=True):
                if state:
                    found[tick, id] = replica.layout.dequantise(state)

    client._handle = tapped
    return found
