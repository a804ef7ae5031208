"""The page around the sections: title, contents and style."""

import re
from html import escape
from importlib.resources import files

from whymake.report.headline import title
from whymake.report.markup import inline
from whymake.spec.settings.study import Settings

_LANDMARK = re.compile(r"<(/?)details\b|<h([23])>(.*?)</h\2>", re.DOTALL)


def page(body: str, settings: Settings) -> str:
    body, links = _anchored(body)
    style = files("whymake.report").joinpath("page.css").read_text("utf-8")
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(title(settings).replace("`", ""))}</title>
<style>{style}</style>
</head>
<body>
<header><p>Causal analysis</p><h1>{inline(title(settings))}</h1></header>
<nav aria-label="Contents"><ol>{"".join(links)}</ol></nav>
<main>
{body}
</main>
<footer>Made with whymake, from seed {settings.seed}.</footer>
</body>
</html>
"""


def _anchored(body: str) -> tuple[str, list[str]]:
    """Give an anchor and a link to each heading that is not folded away."""
    links: list[str] = []
    depth = 0

    def visit(found: re.Match[str]) -> str:
        nonlocal depth
        closing, level, text = found.groups()
        if level is None:
            depth += -1 if closing else 1
        if level is None or depth:
            return found[0]
        anchor = f"section-{len(links) + 1}"
        links.append(f'<li class="h{level}"><a href="#{anchor}">{text}</a></li>')
        return f'<h{level} id="{anchor}">{text}</h{level}>'

    return _LANDMARK.sub(visit, body), links
