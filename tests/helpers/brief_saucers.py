from tickwire.demos.saucers.game import Saucers


class Brief(Saucers):
    """Gives a silent player up in five seconds."""

    connection_timeout = 3
    grace_period = 2
