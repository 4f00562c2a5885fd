"""After a full disk, the backend's files are as they were, and the next try works."""

import contextlib
import os
import time

import pytest
from backend_instances import at_once
from full_disk import files_in, full_disk
from sqlalchemy.exc import DBAPIError

from tickwire.backend.service import administration, tokens
from tickwire.backend.service.database import Database, sqlite_url


@pytest.fixture
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("database") / "backend.db"
    with contextlib.closing(Database(sqlite_url(path), time.time)) as opened:
        yield opened


def credential(database, token):
    return database.read(lambda db: tokens.credential_of(db, token.strip())).name


@pytest.mark.parametrize(("room", "error"), [(0, OSError), (100, DBAPIError)])
def test_the_first_token_is_in_both_its_file_and_the_database_or_in_neither(
    database, tmp_path, room, error
):
    file = tmp_path / "server.token"
    with full_disk(room), pytest.raises(error):
        tokens.write_first_credential(database, file)
    assert (files_in(tmp_path), database.read(administration.credential_kinds)) == ({}, {})
    tokens.write_first_credential(database, file)
    assert credential(database, file.read_text()) == "first"
    assert os.name == "nt" or file.stat().st_mode & 0o777 == 0o600


def test_an_empty_token_file_is_filled_and_no_other_is_touched(database_url, tmp_path):
    file = tmp_path / "server.token"
    with contextlib.closing(Database(database_url, time.time)) as database:
        file.write_text("tws_damaged")
        tokens.write_first_credential(database, file)
        assert file.read_text() == "tws_damaged"
        written = []
        for _ in range(2):
            file.write_text("")
            at_once(lambda: tokens.write_first_credential(database, file) for _ in range(3))
            written.append(file.read_text())
        assert len({credential(database, each) for each in written}) == 2
        file.unlink()
        tokens.write_first_credential(database, file)
        assert not file.exists()


def test_a_backup_is_whole_or_is_not_there(database, tmp_path):
    copy = tmp_path / "copy.db"
    token = database.write(lambda db: tokens.new_credential(db, "eu", trusted=True))
    with full_disk(10_000), pytest.raises(OSError, match=r"copy\.db"):
        database.copy_to(copy)
    assert files_in(tmp_path) == {}
    database.copy_to(copy)
    with pytest.raises(FileExistsError):
        database.copy_to(copy)
    with contextlib.closing(Database(sqlite_url(copy), time.time)) as restored:
        assert credential(restored, token) == "eu"
