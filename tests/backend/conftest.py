from agones_sidecar import sidecar  # noqa: F401
from backend_fixtures import _site, database_url, site  # noqa: F401
