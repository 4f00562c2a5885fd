from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
