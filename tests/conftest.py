import contextlib
import ssl
from pathlib import Path

import pytest
import trustme
from hypothesis import HealthCheck, settings
from namespaces import ELSEWHERE, Namespace, can_isolate

QUIET = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=100, derandomize=True, **QUIET)
settings.register_profile("soak", max_examples=5000, **QUIET)
settings.load_profile("quick")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture
def outside_data():
    """Recordings and vectors that other people made, which are not part of the project."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"needs ../shared/data/{name}")
        return DATA / name

    return find


@pytest.fixture
def elsewhere():
    """An address that is not loopback's, in a network that reaches nothing."""
    if not can_isolate():
        pytest.skip("needs iproute2, and the right to make a network namespace")
    with contextlib.closing(Namespace()) as namespace, namespace.entered():
        yield ELSEWHERE


@pytest.fixture
def certificate(tmp_path):
    """The options for a server with TLS, and a client's context that trusts it."""
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(context)
    issued = authority.issue_cert("localhost", "127.0.0.1", ELSEWHERE)
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    return {"certificate": tmp_path / "cert.pem", "key": tmp_path / "key.pem"}, context
