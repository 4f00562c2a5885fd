"""Watching and forging a simulated client's datagrams."""


class Tap:
    """Keeps what the client sends, and what is sent to it, from now on."""

    def __init__(self, sim, client):
        self.sent, self.received = [], []
        self.address = None
        """The client's, once it has sent something."""
        self.holds_back = False
        """Whether what the client sends is kept from the server."""
        self._sim, self._host = sim, sim.machine_of(client).host
        sim.network.taps.append(self._see)

    def _see(self, datagram, source, to):
        if to[0] == self._host:
            self.received.append(datagram)
        if source[0] == self._host:
            self.sent.append(datagram)
            self.address = source
        return self.holds_back and source[0] == self._host

    def to_server(self, datagram, source=None):
        to_server(self._sim, datagram, source or self.address)

    def to_client(self, datagram):
        self._sim.network.inject(datagram, self._sim.server_process.socket.address, self.address)


def to_server(sim, datagram, source):
    sim.network.inject(datagram, source, sim.server_process.socket.address)
