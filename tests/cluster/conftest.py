from backend_fixtures import _site, database_url, site  # noqa: F401
