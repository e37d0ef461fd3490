"""The README, the manual and the examples' READMEs, parsed."""

import re
from dataclasses import dataclass

from harness import ROOT
from markdown_it import MarkdownIt
from shell import transcript


@dataclass
class Block:
    page: "Page"
    line: int
    kind: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file(self):
        """The name that its first line gives it, as in `# ops.yaml` or `/* app.c */`."""
        found = re.match(r"(?:#|//|/\*) ([\w-]+\.\w+)(?: \*/)?\n", self.text)
        return found and found[1]

    @property
    def commands(self):
        """Pairs of a command and the lines that are shown under it, of which an `sh` block has none."""
        text = self.text.replace("\\\n", "")
        if self.kind == "console":
            return transcript(text)
        return [(line, []) for line in text.splitlines() if line and not line.startswith("#")]


class Page:
    def __init__(self, path):
        self.path, self.text = path, path.read_text()
        tokens = MarkdownIt("commonmark").enable("table").parse(self.text)
        inline = [child for token in tokens for child in token.children or []]
        self.blocks = [
            Block(self, token.map[0] + 1, token.info, token.content)
            for token in tokens
            if token.type in ("fence", "code_block")
        ]
        self.spans = [token.content for token in inline if token.type == "code_inline"]
        self.prose = " ".join(token.content for token in inline)
        self.links = [link for token in inline if (link := token.attrGet("href") or token.attrGet("src"))]
        self.anchors = [
            re.sub(r"[^\w -]", "", heading.content.lower()).replace(" ", "-")
            for opening, heading in zip(tokens, tokens[1:], strict=False)
            if opening.type == "heading_open"
        ]

    def __str__(self):
        return str(self.path.relative_to(ROOT))

    @property
    def is_example(self):
        return self.path.is_relative_to(ROOT / "examples")

    def of_kind(self, *kinds):
        return [block for block in self.blocks if block.kind in kinds]


PATHS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/**/README.md"))]
PAGES = {str(page): page for page in map(Page, PATHS)}
BLOCKS = [block for page in PAGES.values() for block in page.blocks]
