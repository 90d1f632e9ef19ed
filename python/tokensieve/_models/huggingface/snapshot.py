"""All that a model's answers depend on, noted so that a change to any of it can be seen quickly."""

import dataclasses
import math
import operator
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from itertools import chain
from typing import Any

import torch
import transformers
from torch import nn

from .device import input_device
from .internals import BOOKKEEPING, HOOK_TABLES, MEMBER_TABLES, Hook, global_hooks, write_count
from .positions import rotary_state

_PLAIN = (bool, int, float, str, type(None), torch.dtype)


class Snapshot:
    """A model's attributes, tensors and hooks at one moment. It copies no weights."""

    def __init__(self, model: nn.Module) -> None:
        self.device = input_device(model)
        self._precision = _precision(self.device)
        self.settings: dict[str, object] = {"autocast": self._precision}
        """Plain values, and the kinds of modules and tensors, by their paths."""
        self.tensors: dict[str, torch.Tensor] = {}
        self.hooks: dict[int, Hook] = {}
        self._objects: list[object] = []
        self._modules: list[nn.Module] = []
        self._collections: list[Collection[Any]] = []
        self._seen: set[int] = set()
        self._note("", model)
        self._note("global hooks", global_hooks())

        self._lengths = list(map(len, self._collections))
        self._filled = [each for each in self._collections if each]
        self._items = list(chain.from_iterable(self._filled))
        self._types: list[type[nn.Module]] = [type(module) for module in self._modules]
        self._forwards = {kind: kind.forward for kind in set(self._types)}
        # Offloaded weights are new placeholders after each pass, and have nothing to compare.
        self._present = [each for each in self.tensors.values() if not each.is_meta]
        self._versioned = [each for each in self._present if not each.is_inference()]
        self._dense = [each for each in self._present if _is_dense(each)]
        self._stamps = self._current_stamps()
        learned = (each for each in self._versioned if isinstance(each, nn.Parameter))
        self._parameters = [(id(each), write_count(each)) for each in learned]

    def is_current(self) -> bool:
        """Whether the model is as it was, as far as can be told without reading any weight."""
        return (
            list(map(len, self._collections)) == self._lengths
            and all(map(operator.is_, chain.from_iterable(self._filled), self._items))
            and list(map(type, self._modules)) == self._types
            and all(kind.forward is forward for kind, forward in self._forwards.items())
            and self._current_stamps() == self._stamps
            and _precision(self.device) == self._precision
        )

    def has_structure_of(self, other: "Snapshot") -> bool:
        """Whether the two differ at most in their hooks and in the values of their weights."""
        return (
            self.settings == other.settings
            and self._forwards == other._forwards
            and _are_identical(self._objects, other._objects)
        )

    def has_weights_of(self, other: "Snapshot") -> bool:
        return _are_identical(self._present, other._present) and self._stamps == other._stamps

    def has_parameters_of(self, other: "Snapshot") -> bool:
        """Like `has_weights_of`, without buffers and other tensors."""
        return self._parameters == other._parameters

    def sample(self) -> "Sample":
        return Sample(self._dense)

    def _current_stamps(self) -> list[int]:
        """Numbers that change when a tensor is written or given other memory."""
        return [*map(write_count, self._versioned), *map(torch.Tensor.data_ptr, self._dense)]

    def _note(self, path: str, value: Any) -> None:
        if isinstance(value, _PLAIN):
            self.settings[path] = value
        elif isinstance(value, torch.Tensor):
            self.settings[path] = tuple(value.shape), value.dtype, value.device.type
            self.tensors[path] = value
        elif isinstance(value, list | tuple | set):
            self._collections.append(value)
            ordered = sorted(value, key=repr) if isinstance(value, set) else value
            self._note_parts(path, value, enumerate(ordered))
        elif isinstance(value, dict):
            self._collections += [value, value.values()]
            self._note_parts(path, value, value.items())
        elif isinstance(value, nn.Module):
            self._note_module(path, value)
        elif _is_config(value):
            self._collections.append(vars(value).values())
            self._note_parts(path, value, vars(value).items())
        else:
            self._objects.append(value)

    def _note_module(self, path: str, module: nn.Module) -> None:
        attributes, state = vars(module), rotary_state(module)
        self.settings[path] = type(module).__qualname__
        self._modules.append(module)
        self._collections.append(attributes.values())
        for name in HOOK_TABLES:
            self._collections.append(attributes[name])
            self.hooks |= attributes[name]
        parts = {name: value for name, value in attributes.items() if name not in BOOKKEEPING}
        for name in MEMBER_TABLES:
            self._collections.append(attributes[name].values())
            parts |= attributes[name].items()
        self._note_parts(path, module, (each for each in parts.items() if each[0] not in state))

    def _note_parts(self, path: str, owner: object, parts: Iterable[tuple[object, Any]]) -> None:
        # Only ancestors are skipped, so that the paths do not depend on which values are shared.
        if id(owner) not in self._seen:
            self._seen.add(id(owner))
            for name, value in list(parts):
                self._note(f"{path}.{name}" if path else str(name), value)
            self._seen.remove(id(owner))


class Sample:
    """An entry from each row and column of each tensor. A write through `.data` shows only here."""

    def __init__(self, tensors: Iterable[torch.Tensor]) -> None:
        parts = defaultdict(list)
        for tensor in tensors:
            count, step = _lattice(tensor.shape, tensor.stride())
            parts[tensor.device, tensor.dtype].append(tensor.as_strided((count,), (step,)))
        self._bytes = [torch.cat(views).view(torch.uint8) for views in parts.values()]

    def equals(self, other: "Sample") -> bool:
        return all(map(torch.equal, self._bytes, other._bytes))


@cache
def _lattice(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, int]:
    """The number and the spacing of places in memory that meet every row and every column."""
    if 0 in shape:
        return 0, 1
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    width = min((stride for stride in strides if stride > 1), default=span)
    most = max(min(span // width, width), 1)
    step = next(step for step in range(most, 0, -1) if math.gcd(step, width) == 1)
    return -(-span // step), step


def _precision(device: torch.device) -> torch.dtype:
    """What a product of float32 matrices is computed in, which autocast changes."""
    empty = torch.empty(0, 0, dtype=torch.float32, device=device)
    return (empty @ empty).dtype


def _is_config(value: object) -> bool:
    is_record = dataclasses.is_dataclass(type(value)) and hasattr(value, "__dict__")
    return is_record or isinstance(value, transformers.PretrainedConfig)


def _is_dense(tensor: torch.Tensor) -> bool:
    is_plain = type(tensor) in (torch.Tensor, nn.Parameter)
    return is_plain and tensor.layout == torch.strided and not tensor.is_quantized


def _are_identical(ones: Collection[object], others: Collection[object]) -> bool:
    return len(ones) == len(others) and all(map(operator.is_, ones, others))
