"""The works that whymake cites. Prose names one by its key, as in `[@lin2013]`."""

import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files

from whymake.spec.words import joined

CITATION = re.compile(r"\[(@\w+(?:; @\w+)*)\]")


@dataclass(frozen=True, order=True)
class Reference:
    authors: tuple[str, ...]
    year: int
    title: str
    venue: str

    @property
    def short(self) -> str:
        """`Abadie and Imbens 2006`."""
        names = f"{self.authors[0]} et al." if self.authors[2:] else joined(self.authors)
        return f"{names} {self.year}"

    def __str__(self) -> str:
        """In Markdown."""
        title = self.title if self.title.endswith("?") else f"{self.title}."
        return f"{joined(self.authors)} ({self.year}). {title} *{self.venue}*."


_LISTED = tomllib.loads(files("whymake.spec").joinpath("bibliography.toml").read_text("utf-8"))
REFERENCES = {
    key: Reference(tuple(authors.split(", ")), *rest) for key, (authors, *rest) in _LISTED.items()
}


def cited(text: str) -> list[Reference]:
    """The works that this prose cites, each once, in alphabetical order."""
    return sorted({work for found in CITATION.finditer(text) for work in _works(found)})


def with_citations(text: str) -> str:
    """`[@lin2013]` becomes `(Lin 2013)`."""
    return CITATION.sub(lambda found: f"({'; '.join(w.short for w in _works(found))})", text)


def _works(citation: re.Match[str]) -> list[Reference]:
    return [REFERENCES[key[1:]] for key in citation[1].split("; ")]
