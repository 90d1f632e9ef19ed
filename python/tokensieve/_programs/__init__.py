"""Prompt programs: async functions that interleave text, holes, control flow and tools."""

from .beam import beam
from .decoder import Decoder
from .paths import argmax, sample
from .program import Invocation, Program, program
from .prompt import Prompt
from .requests import Event
from .result import Result
from .smc import smc

__all__ = [
    "Decoder",
    "Event",
    "Invocation",
    "Program",
    "Prompt",
    "Result",
    "argmax",
    "beam",
    "program",
    "sample",
    "smc",
]
