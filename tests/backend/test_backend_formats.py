"""What release 0.1.0 gave to players. The samples in `stored` are never made again.

`test_running.py` opens its database, session file and published content, and `test_zones.py` its
saved world.
"""

import contextlib
import json
import shutil
import sqlite3

import pytest
from backend_instances import Instance
from paths import STORED

from tickwire.backend import Backend, Content
from tickwire.backend.service.database import sqlite_url
from tickwire.demos.fleet.rules import Fleet


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "backend.db"
    with contextlib.closing(sqlite3.connect(path)) as link:
        link.executescript((STORED / "backend" / "backend-3.sql").read_text("utf-8"))
    with contextlib.closing(
        Instance(sqlite_url(path), lambda: 1.8e9, [Fleet()], STORED / "backend")
    ) as made:
        yield made


def with_keys_of(sample, value):
    """`value` without the keys that have been added since `sample` was made."""
    if isinstance(sample, dict):
        return {key: with_keys_of(each, value[key]) for key, each in sample.items()}
    if isinstance(sample, list):
        return [with_keys_of(*pair) for pair in zip(sample, value, strict=True)]
    return value


def test_an_export_of_the_same_account_only_adds_keys_to_that_of_version_1(instance):
    released = json.loads((STORED / "backend" / "export-1.json").read_text("utf-8"))
    with Backend(instance.url) as red:
        red.log_in("red", "long enough")
        assert with_keys_of(released, red.export().result()) == released


def test_content_that_was_downloaded_at_version_1_is_used_as_it_is(instance, tmp_path):
    root = json.loads((STORED / "backend" / "content-1" / "1.root.json").read_text())
    (key,) = root["signed"]["keys"].values()
    folder = shutil.copytree(STORED / "backend" / "downloaded-1", tmp_path / "game")
    content = Content(f"{instance.url}/v1/content/content-1", key["keyval"]["public"], folder)
    assert (content.version, (content.path / "maps/a.txt").read_text()) == (1, "dunes")
    assert (content.update().result(), content.bytes_needed) == (content.path, 0)
