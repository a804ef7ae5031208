"""The report's table of contents."""

import re

_LANDMARK = re.compile(r"<(/?)details\b|<h([23])>(.*?)</h\2>", re.DOTALL)


def with_contents(body: str) -> tuple[str, str]:
    """The sections with their contents, and the styles that its links need.

    The contents follow the first chapter, so that on a narrow page the answer comes first.
    """
    body, headings = _anchored(body)
    chapters: list[list[str]] = []
    for anchor, (level, text) in headings.items():
        if level == "2" or not chapters:
            chapters.append([])
        chapters[-1].append(f'<a href="#{anchor}">{text}</a>')
    items = "".join(f"<li>{title}{_listed(sections)}</li>" for title, *sections in chapters)
    nav = f'<nav id="contents" aria-label="Contents"><ol>{items}</ol></nav>\n'
    starts = [found.start() for found in re.finditer("<h2 id=", body)]
    at = starts[1] if len(starts) > 1 else len(body)
    return body[:at] + nav + body[at:], _jumps(["contents", *headings])


def _listed(links: list[str]) -> str:
    return f"<ol>{''.join(f'<li>{link}</li>' for link in links)}</ol>" if links else ""


def _anchored(body: str) -> tuple[str, dict[str, tuple[str, str]]]:
    """Give an anchor to each heading that is not folded away, and note its level and text."""
    headings: dict[str, tuple[str, str]] = {}
    depth = 0

    def visit(found: re.Match[str]) -> str:
        nonlocal depth
        closing, level, text = found.groups()
        if level is None:
            depth += -1 if closing else 1
        if level is None or depth:
            return found[0]
        anchor = f"section-{len(headings) + 1}"
        headings[anchor] = level, re.sub(r"</?a\b[^>]*>", "", text)
        return f'<h{level} id="{anchor}">{text}</h{level}>'

    return _LANDMARK.sub(visit, body), headings


def _jumps(anchors: list[str]) -> str:
    """Styles that scroll to a heading whose link was clicked but not followed.

    MLflow shows the page from a blob in a sandboxed frame, where Chromium follows no link, even
    within the page. The link then keeps the focus, which makes its heading the one place to snap
    to, and the page snaps for a moment after each click.
    """
    rules = (f'html:not(:active):has([href="#{name}"]:focus) #{name}' for name in anchors)
    return f"""@media screen {{
html {{ transition: scroll-snap-type 0s .3s allow-discrete; }}
html:has([href^="#"]:active) {{ scroll-snap-type: y mandatory; transition: none; }}
{", ".join(rules)} {{ scroll-snap-align: start; }}
}}
"""
