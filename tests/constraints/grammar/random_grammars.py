"""Random grammars, in both notations, and a plain Earley recogniser that judges their prefixes.

An expression is a literal, a rule's number, or a tuple that starts with its operator.
"""

import itertools

LETTERS = "abc"
# A terminal's pattern, and an expression with the same language.
PATTERNS = {
    "[ab]": ("any", "a", "b"),
    "[ab]+": ("repeat", ("any", "a", "b"), 1, None),
    "a[bc]*": ("all", "a", ("repeat", ("any", "b", "c"), 0, None)),
    "[a-c]+": ("repeat", ("any", "a", "b", "c"), 1, None),
    "[bc]{2,3}": ("repeat", ("any", "b", "c"), 2, 3),
    # Broad enough to be treated as wide, though only three letters have tokens.
    "[a-z]": ("any", "a", "b", "c"),
}
COUNTS = [(0, 1), (0, None), (1, None), (2, 2), (0, 3), (2, None), (1, 40), (0, 35)]


def random_rules(rng):
    count = rng.randint(1, 4)

    def expression(depth):
        kind = rng.random()
        if depth == 0 or kind < 0.3:
            leaf = rng.random()
            if leaf < 0.4:
                return rng.randrange(count)
            if leaf < 0.6:
                return ("pattern", rng.choice(list(PATTERNS)))
            return "".join(rng.choices(LETTERS, k=rng.choice([1, 1, 1, 2, 3])))
        if kind < 0.8:
            parts = [expression(depth - 1) for _ in range(rng.randint(2, 3))]
            return (rng.choice(["all", "all", "any"]), *parts)
        return ("repeat", expression(depth - 1), *rng.choice(COUNTS))

    return [("any", *(expression(2) for _ in range(rng.randint(1, 3)))) for _ in range(count)]


def written(rules, is_lark):
    def show(node):
        match node:
            case int():
                return f"r{node}"
            case str():
                return f'"{node}"'
            case ("pattern", pattern):
                return f"/{pattern}/" if is_lark else "(" + pattern.replace("a[", '"a" [') + ")"
            case ("repeat", item, least, None) if is_lark:
                return f"({f'{show(item)} ' * least}({show(item)})*)"
            case ("repeat", item, least, most):
                counts = f"~{least}..{most}" if is_lark else f"{{{least},{most or ''}}}"
                return f"(({show(item)}){counts})"
            case (operator, *parts):
                return "(" + (" | " if operator == "any" else " ").join(map(show, parts)) + ")"

    lines = [f"r{at}{':' if is_lark else ' ::='} {show(body)}" for at, body in enumerate(rules)]
    return "\n".join(["start: r0" if is_lark else "root ::= r0", *lines, ""])


class Earley:
    """Reads characters. With `gap`, any run of it may stand before a terminal and at the end."""

    def __init__(self, rules, gap=None):
        self.rules, self.names = {}, itertools.count(len(rules))
        self.gap = [] if gap is None else [self._lower(("repeat", gap, 0, None), [])]
        for name, body in enumerate(rules):
            self.rules[name] = [(self._lower(body, self.gap),)]
        self.rules[-1] = [(0, *self.gap)]
        productive = self._closed(lambda symbol: isinstance(symbol, str))
        self.rules = {
            name: [b for b in bodies if all(isinstance(s, str) or s in productive for s in b)]
            for name, bodies in self.rules.items()
        }
        self.nullable = self._closed(lambda symbol: False)
        self.is_empty = -1 not in productive

    def _closed(self, is_given):
        found = set()
        while more := {
            name
            for name, bodies in self.rules.items()
            if name not in found and any(all(is_given(s) or s in found for s in b) for b in bodies)
        }:
            found |= more
        return found

    def _lower(self, node, gap):
        if isinstance(node, int):
            return node
        name = next(self.names)
        match node:
            case str():
                bodies = [(*gap, *node)]
            case ("pattern", pattern):
                bodies = [(*gap, self._lower(PATTERNS[pattern], []))]
            case ("all", *parts):
                bodies = [tuple(self._lower(part, gap) for part in parts)]
            case ("any", *parts):
                bodies = [(self._lower(part, gap),) for part in parts]
            case ("repeat", item, least, most):
                item = self._lower(item, gap)
                bodies = [(item,) * count for count in range(least, (most or least) + 1)]
                bodies += [(name, item)] * (most is None)
        self.rules[name] = bodies
        return name

    def start(self):
        return self._close([], {(-1, body, 0, 0) for body in self.rules[-1]})

    def after(self, chart, text):
        """The chart after `text`, or None if no text of the language starts that way."""
        for char in text:
            moved = {(name, body, dot + 1, at) for name, body, dot, at in chart[-1].get(char, ())}
            if not moved:
                return None
            chart = self._close(chart, moved)
        return chart

    def is_complete(self, chart):
        return any(name == -1 for name, *_ in chart[-1].get(None, ()))

    def _close(self, chart, items):
        row, pending = {}, list(items)
        while pending:
            name, body, dot, origin = item = pending.pop()
            symbol = body[dot] if dot < len(body) else None
            is_new = symbol not in row
            row.setdefault(symbol, []).append(item)
            more = []
            if symbol is None and origin < len(chart):
                more = [(n, b, d + 1, o) for n, b, d, o in chart[origin].get(name, ())]
            elif isinstance(symbol, int):
                more = [(symbol, b, 0, len(chart)) for b in self.rules[symbol]] if is_new else []
                more += [(name, body, dot + 1, origin)] * (symbol in self.nullable)
            pending += [item for item in more if item not in items]
            items.update(more)
        return [*chart, row]
