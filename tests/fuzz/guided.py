"""One target under atheris. `tests/fuzz/guided.sh` builds what this needs, and runs them all."""

import logging
import sys
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tickwire"], enable_loader_override=False):
    from fuzz.targets import Feeder
    from tickwire._build import is_compiled


def main(name, corpus, *flags):
    logging.disable()
    warnings.simplefilter("ignore")
    feeder = Feeder(name)
    print(f"{name}: {'compiled' if is_compiled() else 'interpreted'}", file=sys.stderr)
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(feeder.seeds):
        Path(corpus, f"seed-{number}").write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, *flags], feeder.feed)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
