"""Reading tables of variables, with their groups, environments and covariates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from stablegraph.data import limits
from stablegraph.data.account import Account
from stablegraph.data.errors import InputError, counted, warn
from stablegraph.data.table import Column, Table
from stablegraph.data.vocabulary import id_texts
from stablegraph.io.environments import ContrastColumn, EnvironmentColumn, check_date_format
from stablegraph.io.formats.inputs import file_names, is_path, list_files, load, single_file, source_name, with_header
from stablegraph.io.formats.source import split_list
from stablegraph.io.tables.answers import parse_levels, warn_about_codes, warn_about_unordered
from stablegraph.io.tables.columns import Rows, read_columns
from stablegraph.io.tables.context import Context, agreeing_column, places_of
from stablegraph.io.tables.groups import Place, gather, group_by_pairs, group_by_table, read_groups
from stablegraph.io.tables.joining import join
from stablegraph.io.tables.orientation import Keyed, Transposed, warn_if_samples_in_columns, with_samples_in_rows
from stablegraph.io.tables.pairs import read_labels
from stablegraph.runtime import progress


def read_table(
    tables: Any,
    groups: Any = None,
    *,
    id: str | Sequence[str] | None = None,
    long: str | Sequence[str] | None = None,
    samples: str | Sequence[str] = (),
    covariates: Any = None,
    env: str | None = None,
    adjust: Iterable[str] = (),
    subject: str | None = None,
    contrast: str | None = None,
    labels: Any = None,
    missing: Any = (),
    levels: Any = None,
    names: str | Sequence[str] | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    date_format: str | None = None,
) -> Table:
    """Read a path, frame or array, a list of paths, or a mapping of group name to any of these, joined on `id`.

    `groups` is a `variable,group` file or frame, or a mapping in either direction; without it, each table is a group.
    The other keywords are those of `bridge`. Nothing is transformed or filled in.
    """
    if long or samples or len(id_texts(id or ())) > 1:
        raise InputError("`long`, `samples` and more than one `id` can't be read yet.")
    id = None if id is None else next(iter(id_texts(id)), None)
    named = _named(tables)
    if not named:
        raise InputError("No table was given. Give a path or a data frame.")
    if groups is None and len(named) < 2:
        raise InputError("One table needs `groups`, a file of variable,group. Or give several tables, one per group.")
    adjusted, orders, names = dict.fromkeys(id_texts(adjust)), parse_levels(levels), split_list(names)
    context = Context(
        EnvironmentColumn(env, date_format), ContrastColumn(contrast, date_format), subject, id_texts(missing)
    )
    check_date_format(date_format, context.environments.period, context.contrast.date)
    described = [*adjusted, *context.columns.values()]
    with progress.step("Reading tables"):
        pairs = None if groups is None else read_groups(groups, names, encoding, sheet)
        variables = [variable for variable, _ in pairs or ()]
        keyed = _open(named, id, variables, names, encoding, sheet)
        if covariates is not None:
            part = single_file(covariates) if is_path(covariates) else covariates
            loaded = load(part, encoding, sheet, "The frame of covariates", "covariates")
            keyed.append(Keyed(with_header(loaded, str(part), described if id is None else [id]), id))
        keyed = with_samples_in_rows(keyed, variables)
        adjust_places = [places_of(keyed, name, "adjust") for name in adjusted]
        places = {keyword: places_of(keyed, name, keyword) for keyword, name in context.columns.items()}
        group_of = _variables(keyed, list(named), pairs, set[Place]().union(*places.values(), *adjust_places))
        rows, counts = join(keyed, id, frames=not any(map(is_path, [*named.values(), covariates])))
        kept, fields, set_aside = context.read(rows, places)
        rows = [replace(part.take(kept), missing=context.missing) for part in rows]
        adjusting = [agreeing_column(rows, found) for found in adjust_places]
        columns, notes = _read(rows, [*group_of, *adjusting], orders)
    grouped = gather(group_of, columns, keyed)
    counts = {caption: count for caption, count in (counts | set_aside).items() if count}
    counts |= {"rows": len(kept), "variables": sum(map(len, grouped.values())), "groups": len(grouped)}
    if env is not None:
        counts["environments"] = len(fields["environments"])
    if subject is not None:
        counts["subjects"] = int(fields["subject_of"].max()) + 1
    if covariates is None:
        warn_if_samples_in_columns(keyed, len(kept))
    elif not described:
        warn("`covariates` supplies columns for `env`, `adjust`, `subject` and `contrast`, and none was given.")
    return Table(
        grouped,
        covariates=tuple(columns[place] for place in adjusting),
        account=Account(counts, (*notes, *_notes(keyed, id))),
        labels={} if labels is None else read_labels(labels, grouped, encoding, sheet),
        source_name=source_name(tables),
        **fields,
    )


def _named(tables: Any) -> dict[str, Any]:
    if isinstance(tables, Mapping):
        return {str(name): single_file(part) if is_path(part) else part for name, part in tables.items()}
    if isinstance(tables, list | tuple) and not all(map(is_path, tables)):
        raise InputError('Give several data frames as a mapping that names them: {"genes": genes, "lipids": lipids}.')
    if is_path(tables) or isinstance(tables, list | tuple):
        files = list_files(tables)
        return dict(zip(file_names(files), files, strict=True))
    return {"": tables}


def _open(
    named: dict[str, Any], id: str | None, variables: list[str], names: Sequence[str], encoding: str, sheet: str | None
) -> list[Keyed]:
    """Among several tables, `names` are for those that have no header with the id."""
    keyed = []
    for name, part in named.items():
        loaded = load(part, encoding, sheet, f"The frame '{name}'" if name else "The data frame")
        wanted = variables if id is None else [id]
        headless = names and (len(named) == 1 or id is None or not with_header(loaded, str(part), wanted).has(id))
        keyed.append(Keyed(with_header(loaded, str(part), wanted, names if headless else ()), id))
    return keyed


def _variables(
    keyed: Sequence[Keyed], names: list[str], pairs: list[tuple[str, str]] | None, taken: set[Place]
) -> dict[Place, str]:
    """The group of each column that is a variable."""
    taken |= {(at, table.position) for at, table in enumerate(keyed) if table.position is not None}
    taken |= {(at, 0) for at, table in enumerate(keyed) if table.source.has_row_names}
    main = dict(zip(names, keyed, strict=False))
    group_of = group_by_table(main, taken) if pairs is None else group_by_pairs(main, pairs, taken)
    if len(group_of) > limits.VARIABLES:
        raise InputError(
            f"There are {len(group_of):,} variables, and the limit is {limits.VARIABLES:,}. "
            "Choose some of them with `groups`."
        )
    return group_of


def _read(
    rows: Sequence[Rows], places: Sequence[Place], orders: Sequence[Sequence[str]]
) -> tuple[dict[Place, Column], list[str]]:
    columns: dict[Place, Column] = {}
    notes, ordered = list[str](), 0
    for at, part in enumerate(rows):
        own = [place for place in dict.fromkeys(places) if place[0] == at]
        read, noted, count = read_columns(part, [position for _, position in own], orders)
        columns |= dict(zip(own, read, strict=True))
        notes, ordered = notes + noted, ordered + count
    warn_about_unordered(list(columns.values()), orders, ordered)
    warn_about_codes(list(columns.values()))
    return columns, notes + [f"{counted(ordered, 'column')} of words took the order of `levels`."] * bool(ordered)


def _notes(tables: Sequence[Keyed], id: str | None) -> list[str]:
    notes = []
    for table in tables:
        if isinstance(table.source, Transposed):
            notes.append(f"{table.source.name} has a column per sample, so it was transposed.")
        elif table.position is not None and not table.has_id_column and (id is not None or len(tables) > 1):
            notes.append(f"The ids of {table.source.name} are its row names.")
            if len(tables) > 1 and table.first_cells == [str(row + 1) for row in range(len(table.first_cells))]:
                warn(f"{table.source.name} was joined on its row names, 1, 2, 3 and so on. Check that these are ids.")
    if len(tables) > 1 and all(table.position is None for table in tables):
        notes.append("With no id, the frames were joined row by row.")
    return notes
