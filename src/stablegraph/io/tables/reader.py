"""Reading tables of variables, with their groups, environments and covariates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from stablegraph.data import limits
from stablegraph.data.account import Account
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.table import Column, Table
from stablegraph.data.vocabulary import id_texts
from stablegraph.io.environments import ContrastColumn, EnvironmentColumn, check_date_format
from stablegraph.io.formats.inputs import (
    Loaded,
    file_names,
    is_path,
    list_files,
    load,
    single_file,
    source_name,
    with_header,
)
from stablegraph.io.formats.source import Source, split_list
from stablegraph.io.formats.statistical import StatisticalSource
from stablegraph.io.tables.answers import parse_levels, warn_about_codes, warn_about_unordered
from stablegraph.io.tables.checks import check_measured_together, warn_about_zeros, without_shared_labels
from stablegraph.io.tables.columns import Rows, read_columns
from stablegraph.io.tables.context import (
    Context,
    agreeing_column,
    may_be_codes,
    places_of,
    read_categories,
    split_adjust,
)
from stablegraph.io.tables.groups import Place, gather, group_by_pairs, group_by_table, read_groups
from stablegraph.io.tables.joining import join
from stablegraph.io.tables.orientation import (
    Keyed,
    refuse_correlation_matrix,
    warn_if_samples_in_columns,
    with_samples_in_rows,
)
from stablegraph.io.tables.pairs import read_labels
from stablegraph.io.tables.reshaping import Pivoted, Transposed, by_sample_pattern
from stablegraph.io.tables.unnamed import unnamed_columns
from stablegraph.runtime import progress


@dataclass(frozen=True)
class TableOptions:
    """The keywords of `bridge` that say how to read its tables."""

    id: tuple[str, ...] = ()
    long: tuple[str, ...] = ()
    samples: tuple[str, ...] = ()
    covariates: Any = None
    env: str | None = None
    adjust: tuple[str, ...] = ()
    subject: str | None = None
    time: str | None = None
    contrast: str | None = None
    labels: Any = None
    missing: tuple[str, ...] = ()
    levels: tuple[Sequence[str], ...] = ()
    names: tuple[str, ...] = ()
    encoding: str = "utf-8"
    sheet: str | None = None
    date_format: str | None = None

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Takes one name or several where there may be several, and None for any default."""
        given = {keyword: value for keyword, value in keywords.items() if value is not None}
        for keyword in given.keys() & {"id", "samples", "adjust", "missing"}:
            given[keyword] = id_texts(given[keyword])
        for keyword in given.keys() & {"long", "names"}:
            given[keyword] = split_list(given[keyword])
        given["levels"] = tuple(parse_levels(given.get("levels")))
        return cls(**given)

    def __post_init__(self) -> None:
        if self.long and (len(self.long) != 2 or not all(self.long)):
            raise InputError(f"`long` takes two columns, as in `long='assay,level'`, not {listing(self.long)}.")
        if self.long and not self.id:
            raise InputError("`long` needs `id`, the column that names each line's sample.")
        check_date_format(self.date_format, self.context.environments.period, self.time, self.context.contrast.date)

    @property
    def context(self) -> Context:
        environments = EnvironmentColumn(self.env, self.date_format)
        contrast = ContrastColumn(self.contrast, self.date_format)
        return Context(environments, contrast, self.subject, self.time, self.date_format, self.missing)

    @property
    def described(self) -> list[str]:
        """The columns of `adjust`, `env` and the like, which describe a row and are no variables."""
        return [*(split_adjust((), text)[0] for text in self.adjust), *self.context.columns.values()]

    @property
    def settings(self) -> dict[str, Any]:
        """Those that a model keeps, since they bear on what its links mean."""
        settings = {
            "env": self.env,
            "subject": self.subject,
            "time": self.time,
            "contrast": self.contrast,
            "missing": list(self.missing),
            "levels": [list(order) for order in self.levels],
        }
        return {keyword: value for keyword, value in settings.items() if value}


def read_table(tables: Any, groups: Any = None, *, within: bool = False, **keywords: Any) -> Table:
    """Read a path, frame or array, a list of paths, or a mapping of group name to any of these, joined on `id`.

    `groups` is a `variable,group` file or frame, or a mapping in either direction; without it, each table is a group.
    The keywords are those of `TableOptions`. Nothing is transformed or filled in.
    """
    named = _named(tables)
    if not named:
        raise InputError("No table was given. Give a path or a data frame.")
    if groups is None and len(named) < 2 and not within:
        raise InputError(
            "One table needs `groups`, a file of variable,group. Or give a table for each group, or `within` for all "
            "of its links."
        )
    options = TableOptions.of(**keywords)
    context = options.context
    with progress.step("Reading tables"):
        # 1. Open the tables, each with a row for each sample, and find what every column is for.
        pairs = None if groups is None else read_groups(groups, options.names, options.encoding, options.sheet)
        keyed = _opened(named, [variable for variable, _ in pairs or ()], options)
        adjusted = dict(split_adjust(keyed, text) for text in options.adjust)
        adjust_places = [places_of(keyed, name, "adjust") for name in adjusted]
        places = {keyword: places_of(keyed, name, keyword) for keyword, name in context.columns.items()}
        described = set[Place]().union(*places.values(), *adjust_places)
        group_of = _variables(keyed, list(named), pairs, described)

        # 2. Line up their rows, and keep those that have an environment and a side.
        are_frames = not any(map(is_path, [*named.values(), options.covariates]))
        rows, counts = join(keyed, next(iter(options.id), None), are_frames, len(named))
        _check_reshaped(rows, [place for found in places.values() for place in found])
        kept, fields, set_aside = context.read(rows, places)
        rows = [replace(part.take(kept), missing=options.missing) for part in rows]

        # 3. Read the cells.
        adjusting = [agreeing_column(rows, found) for found in adjust_places]
        columns, notes = _read(
            rows, list(group_of), dict(zip(adjusting, adjusted.values(), strict=True)), options.levels
        )
        if pairs is None:
            group_of = without_shared_labels(group_of, columns)
        grouped = gather(group_of, columns, keyed, fewest_groups=1 if within else 2)
        unnamed = unnamed_columns(rows, described if pairs is None else described | group_of.keys(), group_of)
        label_of = _own_labels(keyed, group_of, grouped)
        if options.labels is not None:
            label_of |= read_labels(options.labels, grouped, options.encoding, options.sheet)

    check_measured_together(grouped)
    warn_about_zeros(grouped)
    counts = {caption: count for caption, count in (counts | set_aside).items() if count}
    counts |= {"rows": len(kept), "variables": sum(map(len, grouped.values())), "groups": len(grouped)}
    if options.env is not None:
        counts["environments"] = len(fields["environments"])
    if options.subject is not None:
        counts["subjects"] = int(fields["subject_of"].max()) + 1
    if options.covariates is None:
        warn_if_samples_in_columns(keyed, len(kept))
    elif not options.described:
        warn("`covariates` supplies columns for `env`, `adjust`, `subject` and `contrast`, and none was given.")
    return Table(
        {group: tuple(own) for group, own in grouped.items()},
        covariates=tuple(columns[place] for place in adjusting),
        account=Account(counts, (*notes, *_notes(keyed, bool(options.id), group_of))),
        labels=label_of,
        source_name=source_name(tables),
        rows_read=counts["rows read"],
        first_ids=tuple(keyed[0].first_cells),
        place_of=rows[0].places,
        ids=_row_ids(keyed[0], rows[0]),
        unnamed=tuple(unnamed),
        **fields,
    )


def _row_ids(table: Keyed, rows: Rows) -> tuple[str, ...]:
    if rows.ids is not None:
        return tuple(rows.ids)
    return () if table.position is None else tuple(table.first_cells[row] for row in rows.chosen)


def _named(tables: Any) -> dict[str, Any]:
    if isinstance(tables, Mapping):
        return {str(name): single_file(part) if is_path(part) else part for name, part in tables.items()}
    if isinstance(tables, list | tuple) and not all(map(is_path, tables)):
        raise InputError('Give several data frames as a mapping that names them: {"genes": genes, "lipids": lipids}.')
    if is_path(tables) or isinstance(tables, list | tuple):
        files = list_files(tables)
        return dict(zip(file_names(files), files, strict=True))
    return {"": tables}


def _opened(named: Mapping[str, Any], variables: list[str], options: TableOptions) -> list[Keyed]:
    """The tables of variables, and then any of covariates."""
    sources = []
    for name, part in named.items():
        loaded = load(part, options.encoding, options.sheet, f"Frame '{name}'" if name else "the data frame")
        sources.append(_with_names(options, loaded, str(part), variables, alone=len(named) == 1))
    if (covariates := options.covariates) is not None:
        part = single_file(covariates) if is_path(covariates) else covariates
        loaded = load(part, options.encoding, options.sheet, "`covariates`", "covariates")
        sources.append(_with_header(options, loaded, str(part), options.described))
    tables = [_keyed(options, source) for source in sources]
    for keyword, given, kind in (("long", options.long, Pivoted), ("samples", options.samples, Transposed)):
        if given and not any(isinstance(table.source, kind) for table in tables):
            headers = "; ".join(f"{source.name} has {listing(filter(None, source.header))}" for source in sources)
            raise InputError(f"No table has the columns of `{keyword}`, {listing(given)}: {headers}.")
    for table in tables[: len(named)]:
        refuse_correlation_matrix(table)
    return with_samples_in_rows(tables, variables)


def _with_names(options: TableOptions, loaded: Loaded, name: str, variables: list[str], alone: bool) -> Source:
    """Among several tables, `names` are for those that have no header with an id."""
    if not options.names or (options.id and not alone):
        source = _with_header(options, loaded, name, variables)
        if not options.names or any(map(source.has, options.id)):
            return source
    return with_header(loaded, name, (), options.names, options.id)


def _with_header(options: TableOptions, loaded: Loaded, name: str, otherwise: Sequence[str]) -> Source:
    """Under the row that holds the columns of `long` or an id, or with no id given, those of `otherwise`."""
    choices = [options.long, *([id] for id in options.id)] if options.id else [otherwise]
    for wanted in filter(None, choices[:-1]):
        source = with_header(loaded, name, wanted, ids=[*options.id, *options.long[:1]])
        if all(map(source.has, wanted)):
            return source
    return with_header(loaded, name, choices[-1], ids=options.id)


def _keyed(options: TableOptions, source: Source) -> Keyed:
    id = next(filter(source.has, options.id), next(iter(options.id), None))
    has_id = id is not None and source.has(id)
    if id is not None and options.long and all(map(source.has, options.long)):
        return Keyed(Pivoted(source, id, options.long[0], options.long[1], options.described), id)
    if isinstance(source, StatisticalSource):
        source = source.as_variables(options.id, options.described, options.missing)
    turned = by_sample_pattern(source, options.samples, has_id)
    return Keyed(source, id) if turned is None else Keyed(turned, None)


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


def _check_reshaped(rows: Sequence[Rows], places: Sequence[Place]) -> None:
    for at, part in enumerate(rows):
        positions = [position for table, position in places if table == at]
        if isinstance(part.source, Pivoted):
            part.source.refuse_second_values(part.chosen, [at for at in positions if part.source.header[at]])
        elif isinstance(part.source, Transposed):
            part.source.warn_about_repeats({part.source.header[position] for position in positions})


def _own_labels(
    tables: Sequence[Keyed], group_of: dict[Place, str], grouped: Mapping[str, Sequence[Column]]
) -> dict[str, str]:
    """The labels that SPSS and Stata files have for their variables."""
    names = {column.name for columns in grouped.values() for column in columns}
    labels = {}
    for (at, position), group in group_of.items():
        source = tables[at].source
        if isinstance(source, StatisticalSource) and (label := source.variable_labels[position]):
            title = source.header[position]
            labels[title if title in names else f"{group}:{title}"] = label
    return labels


def _read(
    rows: Sequence[Rows],
    variables: Sequence[Place],
    adjusting: Mapping[Place, str],
    orders: Sequence[Sequence[str]],
) -> tuple[dict[Place, Column], list[str]]:
    """`adjusting` has each covariate's ending, as `split_adjust` gives it."""
    places = [*variables, *adjusting]
    categories = [place for place, kind in adjusting.items() if kind == "category"]
    _check_reshaped(rows, places)
    columns = {(at, position): read_categories(rows[at], position) for at, position in categories}
    notes, ordered = list[str](), 0
    for at, part in enumerate(rows):
        own = [place for place in dict.fromkeys(places) if place[0] == at and place not in categories]
        covariates = [position for table, position in adjusting if table == at]
        read, noted, count = read_columns(part, [position for _, position in own], orders, covariates)
        columns |= dict(zip(own, read, strict=True))
        notes, ordered = notes + noted, ordered + count
    warn_about_unordered(list(columns.values()), orders, ordered)
    warn_about_codes(list(columns.values()))
    for (at, position), kind in adjusting.items():
        if not kind and may_be_codes(columns[at, position]):
            codes = columns[at, position] = read_categories(rows[at], position)
            notes.append(
                f"'{codes.name}' was adjusted for as {len(codes.levels or ())} categories, since its whole numbers may "
                f"be codes. For one slope, give `adjust='{codes.name}:number'`."
            )
    if ordered:
        notes.append(f"{counted(ordered, 'column')} of words took the order of `levels`.")
    return columns, notes


def _notes(tables: Sequence[Keyed], has_id: bool, variables: Iterable[Place]) -> list[str]:
    notes = []
    for at, table in enumerate(tables):
        if isinstance(table.source, StatisticalSource):
            notes += table.source.notes([position for place, position in variables if place == at])
        if isinstance(table.source, Transposed | Pivoted):
            notes.append(table.source.note)
        elif table.position is not None and not table.has_id_column and (has_id or len(tables) > 1):
            notes.append(f"The ids of {table.source.name} are its row names.")
            if len(tables) > 1 and table.first_cells == [str(row + 1) for row in range(len(table.first_cells))]:
                warn(f"{table.source.name} was joined on its row names, 1, 2, 3 and so on. Check that these are ids.")
    if len(tables) > 1 and all(table.position is None for table in tables):
        notes.append("With no id, the frames were joined row by row.")
    return notes
