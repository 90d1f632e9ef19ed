r"""For the manual's site: in a table's code, `\|` is a plain `|`, as it is in GitHub's Markdown."""

from xml.etree.ElementTree import Element

from markdown import Extension, Markdown
from markdown.treeprocessors import Treeprocessor


class _Unescape(Treeprocessor):
    def run(self, root: Element) -> None:
        for code in root.iterfind(".//table//code"):
            code.text = (code.text or "").replace(r"\|", "|")


class TablePipes(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        # Code spans are made at priority 20.
        md.treeprocessors.register(_Unescape(md), "table_pipes", 15)
