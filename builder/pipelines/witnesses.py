"""What tells a restored database from a restarted one: something outside it, which its mark must agree with.

`renew` is called with the mark locked, whenever durable runs go on. After that, no earlier backup agrees any more.
"""

import ctypes
import os
import secrets
import struct
from contextlib import suppress
from functools import partial
from pathlib import Path

from django.db import connection, transaction

from builder.host.environment import environment
from builder.models import DatabaseMark

# The row holds the ids of its own table and of the transaction that wrote it. Restoring a dump gives it new ones,
# while a restart, a vacuum and a failover to a standby do not.
_IS_FROM_DUMP = "SELECT value NOT IN ('', concat(tableoid, '/', xmin)) FROM builder_databasemark"
_STAMP = "UPDATE builder_databasemark SET value = concat(tableoid, '/', pg_current_xact_id()::xid)"

# From Linux's <fcntl.h> and <linux/stat.h>, which are the same on every processor.
_AT_FDCWD, _STATX_BTIME = -100, 0x800
_STATX = struct.Struct("=I76xqI164x")  # the fields that were filled in, and the birth's seconds and nanoseconds

_highest_counts: dict[str, int] = {}  # by series, for a process that cannot write to its data folder


class PostgresWitness:
    """The mark holds a count, and each data folder the highest that its processes have seen.

    A physical backup, a point in time or a standby that lagged has a lower one. The timeline is no sign, since a
    failover that loses nothing changes that too.
    """

    def shows_restore(self, mark: DatabaseMark) -> bool:
        with connection.cursor() as cursor:
            cursor.execute(_IS_FROM_DUMP)
            if cursor.fetchone()[0]:
                return True
        if not mark.witness:
            return False
        series = mark.witness["series"]
        return bool(mark.witness["count"] < max(_highest_counts.get(series, 0), self._count_in_folder(series)))

    def renew(self, mark: DatabaseMark, is_restored: bool) -> None:
        # After a restore the series is a new one, or each other replica would pause the pipelines again.
        if is_restored or not mark.witness:
            mark.witness = {"series": secrets.token_hex(8), "count": 0}
        else:
            mark.witness["count"] += 1
        mark.save(update_fields=["witness"])
        with connection.cursor() as cursor:
            cursor.execute(_STAMP)
        transaction.on_commit(partial(self.remember, mark))

    def remember(self, mark: DatabaseMark) -> None:
        assert mark.witness
        series, count = mark.witness["series"], mark.witness["count"]
        _highest_counts[series] = max(count, _highest_counts.get(series, 0))
        if count > self._count_in_folder(series):
            file = self._file(series)
            unnamed = file.with_suffix(f".{secrets.token_hex(4)}")
            with suppress(OSError):
                try:
                    unnamed.write_text(str(count))
                    unnamed.replace(file)
                finally:
                    unnamed.unlink(missing_ok=True)

    def _count_in_folder(self, series: str) -> int:
        try:
            return int(self._file(series).read_text())
        except (OSError, ValueError):
            return 0

    def _file(self, series: str) -> Path:
        return environment().data_dir / f"database-mark-{series}"


class SqliteWitness:
    """The mark names an empty file beside the database, and describes it by what no copy can keep.

    Each renewal makes another file and deletes the last. So a restore of the database alone names a file that is gone,
    and a restore of the whole folder has had to make that file anew.
    """

    def __init__(self) -> None:
        database = Path(connection.settings_dict["NAME"])
        self._folder, self._prefix = database.parent, f"{database.name}-mark-"

    def shows_restore(self, mark: DatabaseMark) -> bool:
        if not mark.witness:
            return bool(self._files())  # The backup is older than the first mark.
        try:
            now = _identity_of(self._file(mark.witness["name"]))
        except FileNotFoundError:
            return True
        # Either is proof. chown and chmod move the time of change, and some mounts number their files afresh.
        return not any(value and value == mark.witness[name] for name, value in now.items())

    def renew(self, mark: DatabaseMark, is_restored: bool) -> None:
        for each in self._files():
            # Not before the commit, or a crash would look like a restore.
            transaction.on_commit(partial(each.unlink, missing_ok=True), robust=True)
        file = self._file(name := secrets.token_hex(8))
        file.touch()
        for path in (file, self._folder):  # Likewise for a power cut.
            descriptor = os.open(path, os.O_RDONLY)
            with suppress(OSError):  # Some file systems cannot flush a folder.
                os.fsync(descriptor)
            os.close(descriptor)
        mark.witness = {"name": name} | _identity_of(file)
        mark.save(update_fields=["witness"])

    def remember(self, mark: DatabaseMark) -> None:
        """Every process reads the same file, so there is nothing to pass on."""

    def _file(self, name: str) -> Path:
        return self._folder / f"{self._prefix}{name}"

    def _files(self) -> list[Path]:
        return [each for each in self._folder.iterdir() if each.name.startswith(self._prefix)]


def _identity_of(file: Path) -> dict[str, str]:
    """An inode's number alone is not enough, since a deleted file's is soon given out again."""
    status = file.stat()
    born = getattr(status, "st_birthtime", None) or _birth_on_linux(file)
    return {"changed": str(status.st_ctime_ns), "born": f"{status.st_ino} {born}" if born else ""}


def _birth_on_linux(file: Path) -> int | None:
    """Python's `stat` leaves it out. None where the system or the file system does not tell."""
    found, statx = ctypes.create_string_buffer(_STATX.size), getattr(ctypes.CDLL(None), "statx", None)
    if statx is None or statx(_AT_FDCWD, bytes(file), 0, _STATX_BTIME, found) != 0:
        return None
    filled, seconds, nanoseconds = _STATX.unpack(found.raw)
    return seconds * 10**9 + nanoseconds if filled & _STATX_BTIME else None
