"""Ways to make a client misbehave. Each skips the checks that an honest one makes."""

from internals import connection_of, core_of, link_of

from tickwire.client.call_queue import PendingCall
from tickwire.game.events import Request
from tickwire.replication import input_commands
from tickwire.replication.compression import MessageBody
from tickwire.replication.messages import CallMessage


def rewrite_commands(client, change):
    """`change(command)` alters each tick's input before it is sent."""
    take = core_of(client).inputs.take

    def forged(tick, moment, **options):
        command = take(tick, moment, **options)
        change(command)
        return command

    core_of(client).inputs.take = forged


def send_inputs(client, ticks, state, fixes=b""):
    """In place of the client's own, for whichever ticks it likes."""
    core = core_of(client)
    batch = [input_commands.InputCommand(tick, state, core.timeline.moment) for tick in ticks]
    batch[-1].fixes = fixes
    connection_of(client).send_state(input_commands.encode(batch, core.view.schema), 0)


def stop_ticking(client):
    """It predicts nothing, and sends no inputs of its own."""
    core_of(client).timeline._run_ticks = lambda *arguments: None


def see_everything(client, game):
    """Its inputs may name any entity of the server's `game`."""
    core_of(client).inputs._view = game._tw_place.store


def call(client, name, target=0, arguments=b"", answered=True):
    """Any RPC of the game, on any id, with any bytes."""
    core, link = core_of(client), link_of(client)
    number, rpc = next(pair for pair in enumerate(core.view.schema.rpcs) if pair[1].name == name)
    message = CallMessage(number, rpc, target, b"")
    if answered:
        message.tick = core.calls.last_number = core.calls.last_number + 1
    link.connection.send(MessageBody([(arguments, True)]).after(message.start()), message.delivery)
    if not answered:
        return None
    request = Request()
    link.calls.requests[message.tick] = PendingCall(message, b"", request)
    return request


def wiretap(client):
    """Every state that the client decodes, drawn or not, by its tick and entity id."""
    found, core, receiver = {}, core_of(client), link_of(client).receiver
    read_packet = core.read_packet

    def tapped(*arguments):
        read_packet(*arguments)
        for id, replica in receiver.replicas.items():
            for tick, state in zip(replica.ticks, replica.states, strict=True):
                if state:
                    found[tick, id] = replica.layout.dequantise(state)

    core.read_packet = tapped
    return found
