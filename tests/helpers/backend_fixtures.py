import pytest
from backend_instances import DATABASES, POSTGRESQL, Site
from turn_games import Bids

from tickwire.backend import agent
from tickwire.backend.service import app
from tickwire.demos.fleet.rules import Fleet
from tickwire.tools.bench.backend_growth import scratch


def _database(kind):
    return scratch(POSTGRESQL if kind == "postgresql" else None)


@pytest.fixture(params=DATABASES)
def database_url(request):
    with _database(request.param) as database:
        yield database.engine.url.render_as_string(hide_password=False)


@pytest.fixture(scope="module", params=DATABASES)
def _site(request, tmp_path_factory):
    with _database(request.param) as database, pytest.MonkeyPatch.context() as patch:
        for name in ("LOOK_EVERY", "ROUND_EVERY", "SCHEDULED_TASKS_EVERY"):
            patch.setattr(app, name, 0.1)
        patch.setattr(agent, "_LOOK_EVERY", 0.02)
        site = Site(database.engine.url, [Fleet(), Bids()], tmp_path_factory.mktemp("content"))
        yield site
        site.close()


@pytest.fixture
def site(_site):
    _site.reset()
    yield _site
    _site.exits.close()
