"""Delta Lake, Iceberg and Hudi tables. Their folders keep deleted rows, and only a log says which those are.

A table that has only ever been added to is the sum of its Parquet files, and is read as that. Any other is refused.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from stablegraph.data.errors import InputError
from stablegraph.io.formats.store import Stored
from stablegraph.io.formats.streams import File, open_path, seekable, unpacked

_PARTITION = re.compile(r".*=.*|[\d-]+")
_ICEBERG_VERSION = re.compile(r"v?(\d+)(-[\w-]+)?(\.gz)?\.metadata\.json(\.gz)?")
_HUDI_BASE_FILE = re.compile(r"(?P<group>[^_]+)_\d+-\d+-\d+_\d+\.parquet")
_HUDI_CHANGES = re.compile(r"\..*\.log\.\d.*|.*\.replacecommit")


def refuse_deleted_rows(files: Sequence[File], named: Sequence[File]) -> None:
    """Look for a log in every folder above the Parquet files, since a glob or a partition may lie inside a table."""
    parquet = [file for file in files if Path(file).suffix.lower() in (".parquet", ".pq")]
    formats = {"Delta Lake": _delta_has_changes, "Iceberg": _iceberg_has_changes, "Hudi": _hudi_has_changes}
    for folder in dict.fromkeys(folder for file in parquet for folder in _folders_above(file)):
        if isinstance(folder, Stored) and folder not in named and _PARTITION.fullmatch(Path(folder).name):
            continue  # each look is a request, and there may be thousands of partitions
        for kind, has_changes in formats.items():
            try:
                cause = "its log shows that rows were deleted or rewritten" if has_changes(folder) else ""
            except (ValueError, LookupError, TypeError, AttributeError):
                cause = "its log can't be read"
            if cause:
                raise InputError(
                    f"{folder} is a table of {kind}, and {cause}. Its files may hold rows that are no longer in the "
                    f"table. Load it with Spark, DuckDB or another reader of {kind}, and write it as plain Parquet to "
                    "a new folder. In Python, you can pass the data frame."
                )


def _folders_above(file: File) -> Sequence[File]:
    if isinstance(file, Path):
        return file.absolute().parents
    names = file.key.split("/")
    return [Stored("/".join(names[:depth])) for depth in range(1, len(names))]


def _files_in(folder: File, below: str = "") -> Sequence[File]:
    """To any depth. A folder that is absent, or that the user may not list, has none."""
    try:
        if isinstance(folder, Stored):
            return Stored(f"{folder.key}/{below}".rstrip("/")).objects()
        return [file for file in (folder / below).rglob("*") if file.is_file()]
    except (InputError, OSError):
        return []


def _data_files(table: File) -> list[str]:
    """The names of its Parquet files, without those of its log."""
    paths = (Path(file).relative_to(table) for file in _files_in(table))
    logs = ("_delta_log", "_change_data", ".hoodie", "metadata")
    return [path.name for path in paths if path.suffix == ".parquet" and path.parts[0] not in logs]


def _content(file: File) -> bytes:
    with unpacked(open_path(file, str(file)), str(file))() as stream:
        return stream.read()


def _delta_actions(log: Sequence[File]) -> Iterator[dict[str, Any]]:
    """From commits, which have a line of JSON for each action, and from checkpoints, which have a row."""
    for file in log:
        if Path(file).name.startswith("."):
            continue
        if Path(file).suffix == ".json":
            yield from map(json.loads, filter(bytes.strip, _content(file).splitlines()))
        elif Path(file).suffix == ".parquet":
            from pyarrow.parquet import ParquetFile

            with seekable(open_path(file, str(file)))() as stream:
                wanted = ["add.path", "add.deletionVector", "remove.path"]
                yield from ParquetFile(stream).read(wanted, use_threads=False).to_pylist()


def _delta_has_changes(table: File) -> bool:
    added = set()
    for action in _delta_actions(_files_in(table, "_delta_log")):
        if action.get("remove") or (action.get("add") or {}).get("deletionVector"):
            return True
        if action.get("add"):
            added.add(unquote(action["add"]["path"]).rpartition("/")[2])
    # The log forgets a removal after some days, and the removed file stays until the table is vacuumed.
    return bool(added) and not added.issuperset(_data_files(table))


def _iceberg_has_changes(table: File) -> bool:
    matches = ((_ICEBERG_VERSION.fullmatch(Path(file).name), file) for file in _files_in(table, "metadata"))
    versions = {int(match[1]): file for match, file in matches if match}
    if not versions:
        return False
    metadata = json.loads(_content(versions[max(versions)]))
    summaries = {snapshot["snapshot-id"]: snapshot["summary"] for snapshot in metadata["snapshots"]}
    current = summaries[metadata["current-snapshot-id"]]
    # Snapshots expire, so the current one's totals must fit the folder too.
    return (
        any(summary["operation"] != "append" for summary in summaries.values())
        or int(current.get("total-delete-files", 0)) > 0
        or ("total-data-files" in current and int(current["total-data-files"]) != len(_data_files(table)))
    )


def _hudi_has_changes(table: File) -> bool:
    """An update writes a second base file for the same file group, or else a log file beside the first."""
    if not _files_in(table, ".hoodie"):
        return False
    groups = [match and match["group"] for match in map(_HUDI_BASE_FILE.fullmatch, _data_files(table))]
    # Hudi's own index is a table under .hoodie/metadata, and always has log files.
    names = [Path(file).name for file in _files_in(table) if ".hoodie/metadata/" not in Path(file).as_posix()]
    return None in groups or len(set(groups)) < len(groups) or any(map(_HUDI_CHANGES.fullmatch, names))
