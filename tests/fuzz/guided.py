"""Runs targets under atheris. `tests/fuzz/guided.sh` builds what this needs, and starts it.

Under the sanitizer, importing and instrumenting the code takes most of a minute. So that is done
once, and each target runs in a fork of this process.
"""

import logging
import multiprocessing
import os
import sys
import warnings
from multiprocessing.connection import wait
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tickwire"], enable_loader_override=False):
    from fuzz.targets import TARGETS, Feeder
    from tickwire._build import is_compiled


def fuzz(work, name, seconds):
    with (work / f"{name}.log").open("w") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    feeder, corpus = Feeder(name), work / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(feeder.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    longest = max(1400, *map(len, feeder.seeds))  # or a long seed would be cut short
    limits = f"-max_total_time={seconds}", f"-max_len={longest}", "-timeout=60"
    flags = *limits, "-rss_limit_mb=4096", f"-artifact_prefix={work / name}-"

    def feed(data):
        try:
            feeder.feed(data)
        except Exception:
            # A target has state, so the inputs that came before this one may be needed too.
            lines = [f"{each.hex()}\n" for each in feeder.episode]
            (work / f"{name}-failing-inputs.txt").write_text("".join(lines))
            raise

    atheris.Setup([sys.argv[0], str(corpus), *flags], feed)
    atheris.Fuzz()


def report(log, has_failed):
    totals = [line for line in log.read_text(errors="replace").splitlines() if "\tDONE" in line]
    outcome = f"FAILED, see {log}" if has_failed else " ".join(totals[-1].split())
    print(f"{log.stem}: {outcome}", flush=True)


def main(folder, jobs, seconds, *names):
    if not is_compiled():
        return "the sanitized modules are not in use"
    logging.disable()
    warnings.simplefilter("ignore")
    work, waiting, running, failed = Path(folder), list(names or TARGETS), {}, []
    while waiting or running:
        while waiting and len(running) < int(jobs):
            name, context = waiting.pop(0), multiprocessing.get_context("fork")
            process = context.Process(target=fuzz, name=name, args=(work, name, seconds))
            process.start()
            running[process.sentinel] = process
        for process in map(running.pop, wait(list(running))):
            process.join()
            failed += [process.name] if process.exitcode else []
            report(work / f"{process.name}.log", bool(process.exitcode))
    return f"failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
