"""Gives each parser a million malformed inputs, in a process with a cap on memory and on time.

python -m fuzz.bulk [--count N] [--seed N] [--interpreted] [TARGET ...]
"""

import argparse
import faulthandler
import gc
import logging
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tickwire
from fuzz.mutate import mutated
from fuzz.targets import TARGETS, Feeder
from tickwire._build import is_compiled

MEMORY = 2 << 30
BATCH, BATCH_SECONDS = 100, 10


def fuzz(name, count, seed):
    logging.disable()
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    gc.freeze()  # or each full collection would go through all that has been imported
    rng, feeder, began, slowest = random.Random(seed), Feeder(name), time.process_time(), 0
    for number in range(count):
        if number % BATCH == 0:
            # Unlike a signal, this also ends a loop in compiled code.
            faulthandler.dump_traceback_later(BATCH_SECONDS, exit=True)
        data, start = mutated(feeder.seeds, rng), time.process_time()
        try:
            feeder.feed(data)
        except Exception as error:
            error.add_note(f"{name}, seed {seed}, input {number}: {data.hex()}")
            raise
        slowest = max(slowest, time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{name}: {count:,} inputs, {'compiled' if is_compiled() else 'interpreted'}, "
        f"{time.process_time() - began:.2f} s, slowest {slowest * 1000:.0f} ms, "
        f"peak {peak:.0f} MiB",
        flush=True,
    )


def run(command, env):
    """A target that passes prints its own line."""
    if code := subprocess.call(command, env=env):
        print(f"{command[-1]}: FAILED", flush=True)
    return code


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2, help="How many targets run at once.")
    parser.add_argument("--interpreted", action="store_true")
    parser.add_argument("--here", action="store_true", help="One target, in this process.")
    options = parser.parse_args()
    if options.here:
        return fuzz(options.targets[0], options.count, options.seed)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        # The copy is not a checkout, so it would run a stale build that this process has set aside.
        interpreted = options.interpreted or not is_compiled()
        binaries = shutil.ignore_patterns("*.so", "*.pyd") if interpreted else None
        shutil.copytree(Path(tickwire.__file__).parent, Path(folder, "tickwire"), ignore=binaries)
        path = os.pathsep.join([folder, *sys.path])
        env = os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-m", "fuzz.bulk", "--here", f"--count={options.count}"]
        command.append(f"--seed={options.seed}")
        codes = pool.map(lambda name: run([*command, name], env), options.targets)
        failed = [name for name, code in zip(options.targets, codes, strict=True) if code]
    return f"failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
