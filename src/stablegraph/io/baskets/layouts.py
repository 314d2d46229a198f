"""One file or data frame as cleaned lines, from any of the three layouts."""

from typing import Any

from stablegraph.data.errors import InputError, warn
from stablegraph.io.baskets.keys import Keys
from stablegraph.io.baskets.lines import CountedLines, clean
from stablegraph.io.baskets.lists import read_lists, read_python_lists
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.baskets.wide import read_wide
from stablegraph.io.cells.dictionary import among, encode
from stablegraph.io.environments import PER_FILE
from stablegraph.io.formats.inputs import Loaded, file_names, is_path, list_files, load, partition_values, with_header
from stablegraph.io.formats.pieces import Piece
from stablegraph.io.formats.source import Source, folded
from stablegraph.io.formats.streams import File


def named_files(source: Any, options: BasketOptions) -> list[tuple[File, str]]:
    """Each file, and the name that `read_lines` takes. A lone file needs one only for @file."""
    files = list_files(source)
    names = file_names(files) if len(files) > 1 or PER_FILE in options.details.values() else [""]
    return list(zip(files, names, strict=True))


def _keys(part: Any, options: BasketOptions, name: str) -> Keys:
    constants = partition_values(part) if is_path(part) else {}
    if PER_FILE in options.details.values():
        if not is_path(part):
            raise InputError("@file needs files. For a data frame, name a column.")
        constants[PER_FILE] = name
    return Keys(options, constants, name)


def read_lines(part: Any, options: BasketOptions, name: str = "") -> list[CountedLines]:
    """The cleaned lines of one file or frame, batch by batch. `name` tells it from the other parts of the input."""
    keys = _keys(part, options, name)
    if isinstance(part, list | tuple):
        return read_python_lists(part, keys)
    loaded = load(part, options.encoding, options.sheet)
    if options.layout == "list":
        batches = read_lists(loaded, str(part), keys)
    elif options.layout == "wide":
        batches = read_wide(with_header(loaded, str(part), keys.columns, options.names), keys)
    else:
        batches = _read_item_lines(_item_lines(loaded, part, keys), keys)
    if name and is_path(part) and not any(counts.read for _, counts in batches):
        warn(f"{part} holds no purchase: there is nothing below its header.")
    return batches


def pieces_of(file: File, options: BasketOptions, rows: int, size: int) -> list[Piece]:
    """What `read_piece` takes. The other layouts have none, as their baskets may go by the numbers of their rows."""
    if options.layout != "lines":
        return []
    return _item_lines(load(file, options.encoding, options.sheet), file, _keys(file, options, "")).pieces(rows, size)


def read_piece(file: File, options: BasketOptions, name: str, piece: Piece) -> tuple[list[CountedLines], Piece]:
    """The cleaned lines of a piece of a file, and the stretch that they took."""
    keys = _keys(file, options, name)
    source = _item_lines(load(file, options.encoding, options.sheet), file, keys)
    source.piece = piece
    return _read_item_lines(source, keys), source.piece


def _item_lines(loaded: Loaded, part: Any, keys: Keys) -> Source:
    options = keys.options
    wanted = [*keys.columns, *filter(None, (options.item, options.quantity, options.label))]
    return with_header(loaded, str(part), wanted, options.names)


def _read_item_lines(source: Source, keys: Keys) -> list[CountedLines]:
    options = keys.options
    try:
        keys.locate(source)
        item_at = source.position(options.item, "`item`")
    except InputError as fault:
        if any(map(source.has, (*options.basket, options.item))):
            raise
        raise InputError(
            f"{fault} For a list per line or a 0/1 table, use `layout='list'` or `layout='wide'`."
        ) from None
    if len(options.basket) == 1 and folded(options.basket[0]) == folded(options.item):
        raise InputError(f"`basket` and `item` both name the column '{options.item}'. Name two columns.")
    extras = {
        option: source.position(column, f"`{option}`")
        for option, column in (("quantity", options.quantity), ("label", options.label))
        if column is not None
    }

    def convert(columns: list[Any], _: int) -> CountedLines:
        item = encode(columns[0])
        lines = keys.of(columns[1 + len(extras) :], len(item)) | {"item": item}
        headers = among(item, _title_again(source, item_at))
        if headers.any() and keys.positions:
            headers &= among(encode(columns[1 + len(extras)]), _title_again(source, keys.positions[0]))
        coded = dict(zip(extras, map(encode, columns[1:]), strict=False))
        return clean(lines, options, coded.get("quantity"), coded.get("label"), headers)

    return source.scan([item_at, *extras.values(), *keys.positions], convert)


def _title_again(source: Source, position: int) -> list[str]:
    """A column's title as it recurs in files that were joined end to end, each with its byte-order mark."""
    title = source.header[position]
    return [title, f"\ufeff{title}", f'\ufeff"{title}"']
