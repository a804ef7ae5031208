"""The `data` block."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationInfo, model_validator

from whymake.spec.settings.address import PUBLIC, doubtful_part, has_login
from whymake.spec.settings.base import Model, Names

Format = Literal[
    "csv", "parquet", "feather", "excel", "stata", "spss", "sas", "xport", "json", "jsonl"
]


def _without_secret(source: str, info: ValidationInfo) -> str:
    if (info.context or {}).get("stored"):
        return source
    danger = (
        "a password or token, which would be saved with the results. Put it in an environment "
        "variable, and write `$TOKEN` or the like in its place."
    )
    if has_login(source):
        raise ValueError(f"What stands before the `@` looks like {danger}")
    if part := doubtful_part(source):
        raise ValueError(
            f"{part} could be {danger} If it is no secret, write `{PUBLIC}` before the address."
        )
    return source


def _known_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"`{encoding}` is no encoding. Try `cp1252` or `utf-16`.") from None
    return codecs.lookup(encoding).name


Encoding = Annotated[str, AfterValidator(_known_encoding)]
Address = Annotated[str, Field(min_length=1), AfterValidator(_without_secret)]
Checksum = Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")]


class Source(Model):
    """One of a query's sources, with its own way of being read. The rest is as under `data`."""

    model_config = ConfigDict(hide_input_in_errors=True)

    source: Address
    """A file, a folder of Parquet files, an http(s) or fsspec URL, or `example:NAME`."""
    sha256: Checksum | None = None
    """Checksum that its bytes must have."""
    format: Format | None = None
    """Left out, the file's ending decides. `csv` stands for any delimited text."""
    sheet: str | None = None
    """The sheet of a workbook, by name or by number from 1. Needed if several hold data."""
    header: int | None = Field(None, ge=1, le=1000)
    """The line or row that holds the column names, from 1. Left out, titles are passed over."""
    delimiter: str | None = Field(None, pattern=r"^[\t !#-~]$")
    """The character between cells. Left out: comma, semicolon, tab or bar, whichever fits."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Left out, the file's own numbers decide."""
    day_first: bool | None = None
    """Whether `01/02/2024` is the first of February. Needed only where the dates do not show it."""
    encoding: Encoding | None = None
    """The encoding of a text file, such as `cp1252` or `utf-16`."""
    blanks: Names | None = None
    """What stands for an empty cell, such as `[NA, -999]`. Left out: `NA`, `NULL` and the other
    usual marks."""


class Data(Source):
    """Where the table is, and which of its rows to use."""

    source: Address | dict[str, Address | Source]  # type: ignore[assignment]
    """A file, a folder of Parquet files, an http(s) or fsspec URL, a SQLAlchemy URL, or
    `example:NAME`. `$NAME` stands for an environment variable: use it for passwords. For a `query`
    over several files, a name for each."""
    sha256: Checksum | None = None
    """Checksum that the source's bytes, or a query's rows, must have."""
    encoding: Encoding = "utf-8"
    """The encoding of a text file, such as `cp1252` or `utf-16`."""
    query: str | None = None
    """One read-only SQL statement that selects the table. Over files it is in DuckDB's SQL, and a
    lone file is the table `source`."""
    categorical: Names = ()
    """Columns whose numbers are category codes. Text columns are categorical anyway."""
    numeric: Names = ()
    """Columns that are true quantities, though they look like ids, dates or a few arms."""
    where: str | None = None
    """Row filter, such as `visits > 0 and region in ("north", "east")`."""
    missing: Literal["stop", "drop", "impute", "indicator"] = "stop"
    """What to do about empty cells in the columns that the analysis needs. With `indicator`, a
    blank covariate means "none", and gets a flag."""
    imputations: int = Field(20, ge=2, le=200)
    """Number of completed tables that `missing: impute` pools."""
    weights: str | None = None
    """Column of sampling weights."""
    counts: str | None = None
    """Column that says how many identical rows each row stands for."""
    cluster: str | None = None
    """Column that groups rows which are not independent."""
    time: str | None = None
    """Column of dates or numbers that puts the rows of a series in order. Folds, intervals and
    checks then go by blocks of neighbouring periods."""
    trim: float = Field(0.0, ge=0, lt=0.5)
    """Leave out rows whose propensity is within this distance of 0 or 1. This changes the
    population that the answer describes."""

    @property
    def sources(self) -> dict[str, "Data"]:
        """How to read each source as a table of its own, by the name that a query gives it."""
        named = {"source": self.source} if isinstance(self.source, str) else self.source
        shared = {"query": None, "sha256": None}
        found = {}
        for name, each in named.items():
            own = {"source": each} if isinstance(each, str) else each.model_dump(exclude_none=True)
            found[name] = self.model_copy(update=shared | own)
        return found

    @property
    def origin(self) -> dict[str, Any]:
        """All that decides the table as it is read, before any row is chosen."""
        return self.model_dump(
            exclude={"where", "missing", "imputations", "weights", "time", "trim"}
        )

    @property
    def coded(self) -> tuple[str, ...]:
        """The columns whose numbers are known to be codes."""
        return (*self.categorical, *filter(None, [self.cluster]))

    @property
    def structural(self) -> tuple[str, ...]:
        """The columns that say how the rows were drawn, and that no row may lack."""
        return tuple(filter(None, [self.weights, self.cluster, self.time]))

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if both := [name for name in self.numeric if name in self.categorical]:
            raise ValueError(f"`{both[0]}` cannot be both `categorical` and `numeric`.")
        if self.counts and self.counts in self.structural:
            raise ValueError(f"`{self.counts}` cannot be `counts` and have another role as well.")
        if not (names := list(self.sources)):
            raise ValueError("`source` should not be empty.")
        if isinstance(self.source, dict) and not self.query:
            joins = "".join(f" left join {name} using (id)" for name in names[1:2])
            raise ValueError(
                "Named sources need a `query` that makes one table of them, such as "
                f"`select * from {names[0]}{joins}`."
            )
        if len({name.lower() for name in names}) < len(names) or not all(names):
            raise ValueError("Each source needs a name of its own, and SQL takes no note of case.")
        return self
