"""Makes a new signed version of a folder. It shows only once all of it has been written."""

import hashlib
import hmac
import os
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock
from securesystemslib.exceptions import StorageError
from securesystemslib.signer import CryptoSigner
from tuf.api.exceptions import RepositoryError
from tuf.api.metadata import Metadata, MetaFile, Root, Snapshot, TargetFile, Targets, Timestamp

from tickwire.backend.content.paths import FORMAT, FORMAT_FIELD, check_paths
from tickwire.net.atomic import Draft, write_file
from tickwire.net.identity import Identity
from tickwire.web.assets import holds_a_key

_ROOT, _TIMESTAMP = "1.root.json", "timestamp.json"
_ROOT_EXPIRES = datetime(2200, 1, 1, tzinfo=UTC)
_SEARCHED_FOR_KEYS = 1 << 20


@dataclass
class Published:
    """What `publish` made."""

    version: int
    key: str
    """The public key, for clients to pin."""
    files: int
    skipped: list[str]
    new_bytes: int = 0


def publish(
    folder: Path,
    repository: Path,
    identity: Identity,
    *,
    days: float = 365,
    version: int | None = None,
) -> Published:
    """Raises `ValueError` or `OSError`. After `days`, clients refuse it until the next one.

    The key depends on the repository's name, so one of your games cannot be passed off as another.
    """
    folder, repository = folder.expanduser().resolve(strict=True), repository.expanduser().resolve()
    if repository.is_relative_to(folder) or not folder.is_dir():
        raise ValueError(f"{folder} must be a folder, and must not hold the repository")
    seed = hmac.digest(identity.secret, f"content {repository.name}".encode(), "sha256")
    signer = CryptoSigner(Ed25519PrivateKey.from_private_bytes(seed))
    files, skipped = _gather(folder)
    (repository / "files").mkdir(parents=True, exist_ok=True)
    with FileLock(repository / ".lock"):
        last = _last_version(repository, signer)
        if version is not None and version <= last:
            raise ValueError(f"the version must be above {last}, which has been published")
        key = signer.public_key.keyval["public"]
        made = Published(version or last + 1, key, len(files), skipped)
        expires = datetime.now(UTC).replace(microsecond=0) + timedelta(days=days)
        targets = Targets(made.version, expires=expires, unrecognized_fields={FORMAT_FIELD: FORMAT})
        for name, path in files.items():
            targets.targets[name] = _store(name, path, repository, made)
        _sign(repository, targets, signer)
    return made


def _gather(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """The files to publish, and those skipped: dotfiles, bytecode and links that lead out."""
    files, skipped = {}, []
    for place, folders, names in os.walk(folder):
        for path in (Path(place, name) for name in sorted(folders + names)):
            name, real = path.relative_to(folder).as_posix(), path.resolve()
            inside = real.relative_to(folder).parts if real.is_relative_to(folder) else (".",)
            hidden = any(
                part.startswith(".") or part == "__pycache__" for part in (path.name, *inside)
            )
            if hidden or not (path.is_file() or (path.is_dir() and not path.is_symlink())):
                skipped.append(name)
                folders[:] = [each for each in folders if each != path.name]
            elif path.is_file():
                if path.stat().st_size < _SEARCHED_FOR_KEYS and holds_a_key(path.read_bytes()):
                    raise ValueError(
                        f"{path} holds a private key or a token. Move it out of the folder"
                    )
                files[name] = path
    if not files:
        raise ValueError(f"{folder} has no files to publish")
    check_paths(files)
    return files, skipped


def _last_version(repository: Path, signer: CryptoSigner) -> int:
    if not (repository / _TIMESTAMP).exists():
        return 0
    try:
        root = Metadata[Root].from_file(str(repository / _ROOT)).signed
        last = Metadata[Timestamp].from_bytes((repository / _TIMESTAMP).read_bytes()).signed
    except (RepositoryError, StorageError):
        raise ValueError(f"the repository in {repository} is damaged") from None
    if signer.public_key.keyid not in root.keys:
        raise ValueError(
            f"{repository} was published with another key, which its clients insist on"
        )
    return last.version


def _store(name: str, path: Path, repository: Path, made: Published) -> TargetFile:
    """Copy a file into the repository. The copy is hashed, since the file may be changing."""
    with Draft(repository / "files" / path.name) as copy:
        shutil.copyfile(path, copy.path)
        with copy.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        size = copy.path.stat().st_size
        made.new_bytes += 0 if (repository / "files" / digest).exists() else size
        copy.commit(digest)
    is_executable = os.name != "nt" and os.access(path, os.X_OK)
    custom = {"custom": {"executable": True}} if is_executable else None
    return TargetFile(size, {"sha256": digest}, name, custom)


def _sign(repository: Path, targets: Targets, signer: CryptoSigner) -> None:
    def write(name: str, signed: Root | Targets | Snapshot | Timestamp) -> MetaFile:
        metadata: Metadata[Any] = Metadata(signed)
        metadata.sign(signer)
        write_file(repository / name, data := metadata.to_bytes())
        return MetaFile.from_data(signed.version, data, ["sha256"])

    root, version, expires = Root(expires=_ROOT_EXPIRES), targets.version, targets.expires
    for role in root.roles:
        root.add_key(signer.public_key, role)
    write(_ROOT, root)
    listed = {"targets.json": write(f"{version}.targets.json", targets)}
    snapshot = write(f"{version}.snapshot.json", Snapshot(version, expires=expires, meta=listed))
    write(_TIMESTAMP, Timestamp(version, expires=expires, snapshot_meta=snapshot))
