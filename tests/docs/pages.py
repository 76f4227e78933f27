"""The project's Markdown pages, parsed."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    code: str
    marker: str
    """The first word of a comment `<!-- test: MARKER ARGUMENT -->` before the block, or empty."""
    argument: str


class Page:
    def __init__(self, path):
        self.path = path
        self.name = str(path.relative_to(CHECKOUT))
        self.tokens = MarkdownIt("commonmark").enable("table").parse(path.read_text())

    def __str__(self):
        return self.name

    def blocks(self):
        """Fenced and indented ones."""
        for before, token in zip([None, *self.tokens], self.tokens, strict=False):
            if token.type in ("fence", "code_block"):
                comment = before.content if before and before.type == "html_block" else ""
                marked = re.match(r"<!-- test: (\w+) (.+) -->", comment)
                marker, argument = marked.groups() if marked else ("", "")
                yield Block(f"{self.name}:{token.map[0] + 1}", token.info.strip(), token.content, marker, argument)

    def spans(self):
        return [span for token in self.tokens for span in token.children or []]

    def code_spans(self):
        return [span.content for span in self.spans() if span.type == "code_inline"]

    def links(self):
        return [link for span in self.spans() if (link := span.attrGet("href") or span.attrGet("src"))]

    def anchors(self):
        """As GitHub makes them of the headings."""
        pairs = zip(self.tokens, self.tokens[1:], strict=False)
        titles = [title.content for opening, title in pairs if opening.type == "heading_open"]
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    def first_column(self, title):
        """The code spans in each row's first cell, of the table whose first column has that title."""
        rows, found = [], False
        for row, cell, text in zip(self.tokens, self.tokens[1:], self.tokens[2:], strict=False):
            if row.type == "tr_open" and cell.type == "th_open":
                found = text.content == title
            elif row.type == "tr_open" and found:
                rows.append([span.content for span in text.children if span.type == "code_inline"])
        assert rows, f"{self} has no table of '{title}'"
        return rows


PAGES = {page.name: page for page in map(Page, sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")]))}
