import asyncio
import contextlib
import shutil
import signal
import ssl
from pathlib import Path

import chromium
import pytest
import trustme
from hypothesis import HealthCheck, Phase, settings
from namespaces import ELSEWHERE, Namespace, Switch, can_isolate

from tickwire import _build

QUIET = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
# Shrinking a failed simulation can take minutes, so only the soak profile does it.
NO_SHRINKING = [Phase.explicit, Phase.generate]
settings.register_profile("quick", max_examples=100, derandomize=True, phases=NO_SHRINKING, **QUIET)
settings.register_profile("soak", max_examples=5000, **QUIET)
settings.load_profile("quick")

# A shell starts a background job with Ctrl-C ignored, and commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

DATA = Path(__file__).parents[2] / "shared" / "data"


def pytest_terminal_summary(terminalreporter):
    """pytest captures the warning that the import prints, so this repeats it."""
    if _build.WARNING:
        terminalreporter.write_line(_build.WARNING, yellow=True)


@pytest.fixture
def outside_data():
    """Recordings and vectors that other people made, which are not part of the project."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"needs ../shared/data/{name}")
        return DATA / name

    return find


@pytest.fixture
def isolated(monkeypatch):
    """Runs the test in a network that reaches nothing, if it can. Gives whether it could."""
    if not can_isolate():
        yield False
        return
    # A thread stays in the network in which it was made. AnyIO, on which the backend runs, shares
    # its threads with every other test in the process, but asyncio's end with their event loop.
    monkeypatch.setattr("anyio.to_thread.run_sync", lambda *call, **_: asyncio.to_thread(*call))
    with contextlib.closing(Namespace(elsewhere=True)) as namespace, namespace.entered():
        yield True


@pytest.fixture
def elsewhere(isolated):
    """An address of this machine that is not loopback's."""
    if not isolated:
        pytest.skip("needs iproute2, and the right to make a network namespace")
    return ELSEWHERE


@pytest.fixture
def lan(elsewhere):
    """Gives a new machine for each address, or plugs in one more cable. A /24 is one switch."""
    if not shutil.which("nft"):
        pytest.skip("needs nft, from nftables")
    with contextlib.ExitStack() as stack:
        switches = {}

        def plug(address, machine=None):
            if (network := address.rpartition(".")[0]) not in switches:
                switches[network] = stack.enter_context(contextlib.closing(Switch()))
            machine = machine or stack.enter_context(contextlib.closing(Namespace()))
            return switches[network].plug(machine, f"{address}/24")

        yield plug


@pytest.fixture
def new_page(isolated):
    """Gives pages of Chromium. An error in one fails the test, unless it is taken from `errors`."""
    from playwright.sync_api import sync_playwright

    errors = []

    def new_page(**options):
        page = browser.new_page(**options)
        page.errors = errors
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda said: "Traceback" in said.text and errors.append(said.text))
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium.PROGRAM, args=chromium.QUIET)
        yield new_page
    assert errors == []


@pytest.fixture
def certificate(tmp_path):
    """The options for a server with TLS, and a client's context that trusts it."""
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(context)
    issued = authority.issue_cert("localhost", "127.0.0.1", ELSEWHERE)
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    return {"certificate": tmp_path / "cert.pem", "key": tmp_path / "key.pem"}, context
