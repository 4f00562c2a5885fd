"""Hosts or joins, as the command line says."""

import argparse

from game import CoinRush

import tickwire as tw


def host_or_join() -> tw.Client[CoinRush]:
    parser = argparse.ArgumentParser()
    parser.add_argument("address", nargs="?", help="an address, invite or code; without it, host")
    parser.add_argument("--public", action="store_true", help="let other machines join")
    parser.add_argument("--via", metavar="URL", help="a backend, for a join code")
    options = parser.parse_args()
    try:
        if options.address:
            return tw.connect(CoinRush, options.address, via=options.via)
        host = tw.host(CoinRush, public=options.public, via=options.via)
    except (OSError, ValueError, tw.Disconnected) as error:
        parser.error(str(error))
    print("To join:", f"{host.code} --via {options.via}" if options.via else host.invite)
    return host
