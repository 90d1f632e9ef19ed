"""The events that all the branches of a run agree on."""

from collections.abc import Iterator, Sequence
from os.path import commonprefix

from .branch import Branch
from .history import Node
from .requests import Event, Gen


class EventStream:
    """Remembers how far the events have been told."""

    def __init__(self) -> None:
        self._node: Node | None = None
        self._told = 0
        """How many characters of the node's hole have been told."""
        self._ways: dict[Node, list[Node]] = {}
        """Those of the last call, so that branches that stay apart are not walked again."""

    def news(self, branches: Sequence[Branch]) -> Iterator[Event]:
        """The untold events that every one of `branches` has."""
        ways = [self._way(branch) for branch in branches]
        self._ways = {branch.node: way for branch, way in zip(branches, ways, strict=True)}
        while ways:
            node = self._node
            if node is not None and isinstance(node.request, Gen) and not node.request.is_scratch:
                pairs = zip(ways, branches, strict=True)
                texts = [way[-1].answer if way else branch.settled for way, branch in pairs]
                text = commonprefix(texts)  # noqa: RUF071
                if delta := text[self._told :]:
                    self._told = len(text)
                    yield Event("delta", delta, node.request.name, role=node.transcript.role)
            children = {way[-1] if way else None for way in ways}
            if len(children) > 1 or (child := children.pop()) is None:
                return
            for way in ways:
                way.pop()
            self._node, self._told = child, 0
            yield from child.events

    def _way(self, branch: Branch) -> list[Node]:
        """The nodes of `branch` that are not yet told, latest first."""
        way: list[Node] = []
        for node in branch.node.lineage():
            if node is self._node or node in self._ways:
                return way + self._ways.get(node, [])
            way.append(node)
        return way
