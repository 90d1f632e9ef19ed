"""Random schemas and values over so few names and constants that keywords collide."""

import random
from typing import Any

_KEYS = ["a", "b", "ab", "é", 'q"']
_STRINGS = ["", "a", "b", "ab", "ba", "abc", "é", "a\n", "12", "😀"]
_NUMBERS = [0, 1, 2, 3, -1, 6, 10, 12, 0.5, 2.5, -1.5]
_PATTERNS = ["^a", "b$", "^[ab]*$", "^[ab]{1,2}$", "a|é", "^(ab)+$", "^\\d+$", "^.$", "^(?!a)"]
_TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_value(rng: random.Random, depth: int = 2) -> Any:
    match rng.randrange(8 if depth else 3):
        case 0:
            return rng.choice([None, True, False])
        case 1:
            return rng.choice(_NUMBERS)
        case 2:
            return rng.choice(_STRINGS)
        case 3 | 4:
            return [random_value(rng, rng.randrange(depth)) for _ in range(rng.randrange(5))]
        case _:
            keys = rng.sample([*_KEYS, "c", ""], rng.randrange(4))
            return {key: random_value(rng, rng.randrange(depth)) for key in keys}


def random_schema(rng: random.Random) -> dict[str, Any]:
    """A draft 2020-12 schema, perhaps recursive or unsatisfiable."""
    kind = rng.choice(["number", "string", "array", "array", "object", "object", "object"])
    shared = _Author(rng, []).schema(kind, 1)
    root = _Author(rng, ["#/$defs/shared"]).keywords(kind, rng.choice([1, 2, 2, 3]))
    if rng.random() < 0.3:
        root = {"allOf": [root, {"not": _Author(rng, []).keywords(kind, 2)}]}
    if rng.random() < 0.7:
        root["type"] = kind
    return {**root, "$defs": {"shared": shared}} if "$defs" in str(root) else root


class _Author:
    def __init__(self, rng: random.Random, references: list[str]) -> None:
        self.rng = rng
        self.references = references

    def schema(self, kind: str, depth: int) -> Any:
        return self.rng.random() < 0.6 if self.rng.random() < 0.08 else self.keywords(kind, depth)

    def keywords(self, kind: str, depth: int) -> dict[str, Any]:
        """Keywords mostly about one kind of value, so that they bear on one another."""
        own = getattr(self, kind if depth > 0 or kind in ("number", "string") else "anything")
        makers = (
            [own] * 6 + [self.anything] + [lambda d: self.combinator(kind, d)] * 4 * (depth > 0)
        )
        schema: dict[str, Any] = {}
        for _ in range(self.rng.randint(1, 3)):
            schema.update(self.rng.choice(makers)(depth))
        return schema

    def child(self, depth: int) -> Any:
        if self.rng.random() < 0.08:
            return {"$ref": "#"}
        kind = self.rng.choice(["number", "number", "string", "string", "array", "object"])
        schema = self.schema(kind, depth - 1)
        if isinstance(schema, dict) and self.rng.random() < 0.6:
            schema["type"] = self.rng.choice([kind, "integer"]) if kind == "number" else kind
        return schema

    def some(self, items: list[Any], most: int) -> list[Any]:
        return self.rng.sample(items, self.rng.randint(1, most))

    def anything(self, _depth: int) -> dict[str, Any]:
        rng = self.rng
        values = {repr(value): value for value in (random_value(rng, 1) for _ in range(4))}
        options = [
            {"type": self.some(_TYPES, 3)},
            {"enum": list(values.values())},
            {"const": random_value(rng, rng.randrange(2))},
            *({"$ref": reference} for reference in self.references),
        ]
        return rng.choice(options)

    def combinator(self, kind: str, depth: int) -> dict[str, Any]:
        keyword = self.rng.choice(["allOf", "anyOf", "anyOf", "oneOf", "oneOf", "not", "if"])
        branches = [self.schema(kind, depth - 1) for _ in range(self.rng.randint(2, 3))]
        if keyword == "if":
            return dict(zip(["if", *self.rng.sample(["then", "else"], 2)], branches, strict=False))
        return {keyword: branches[0] if keyword == "not" else branches}

    def number(self, _depth: int) -> dict[str, Any]:
        rng = self.rng
        bound = rng.choice(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"])
        options = [
            {bound: rng.choice(_NUMBERS)},
            {"minimum": rng.choice([-1, 0, 1]), "maximum": rng.choice([1, 3, 12])},
            {"multipleOf": rng.choice([2, 3, 0.5])},
            {"type": "integer"},
            {"enum": self.some(_NUMBERS, 4)},
        ]
        return rng.choice(options)

    def string(self, _depth: int) -> dict[str, Any]:
        rng = self.rng
        options = [
            {rng.choice(["minLength", "maxLength"]): rng.randrange(4)},
            {"pattern": rng.choice(_PATTERNS)},
            {"enum": self.some(_STRINGS, 4)},
        ]
        return rng.choice(options)

    def array(self, depth: int) -> dict[str, Any]:
        rng = self.rng
        match rng.randrange(8):
            case 0 | 1:
                return {"items": self.child(depth)}
            case 2:
                return {"prefixItems": [self.child(depth) for _ in range(rng.randint(1, 2))]}
            case 3 | 4:
                return {rng.choice(["minItems", "maxItems"]): rng.randrange(4)}
            case 5:
                counts = rng.sample(["minContains", "maxContains"], rng.randrange(3))
                return {"contains": self.child(depth), **{key: rng.randrange(3) for key in counts}}
            case 6:
                return {"uniqueItems": True}
            case _:
                return {"unevaluatedItems": rng.choice([False, self.child(depth)])}

    def object(self, depth: int) -> dict[str, Any]:
        rng = self.rng
        match rng.randrange(12):
            case 0 | 1 | 2:
                return {"properties": {key: self.child(depth) for key in self.some(_KEYS, 3)}}
            case 3 | 4:
                return {"required": self.some(_KEYS, 2)}
            case 5:
                patterns = self.some(_PATTERNS, 2)
                return {"patternProperties": {pattern: self.child(depth) for pattern in patterns}}
            case 6 | 7:
                keyword = rng.choice(["additionalProperties", "unevaluatedProperties"])
                return {keyword: rng.choice([False, self.child(depth)])}
            case 8:
                return {"propertyNames": self.schema("string", depth - 1)}
            case 9:
                return {rng.choice(["minProperties", "maxProperties"]): rng.randrange(4)}
            case 10:
                return {"dependentRequired": {rng.choice(_KEYS): self.some(_KEYS, 2)}}
            case _:
                return {"dependentSchemas": {rng.choice(_KEYS): self.schema("object", depth - 1)}}
