"""Generation as inference: weighted particles, steered by potentials."""

from .bound import kl_bound
from .posterior import Particle, Posterior
from .potential import Potential, check, potential
from .steer import asteer, steer

__all__ = [
    "Particle",
    "Posterior",
    "Potential",
    "asteer",
    "check",
    "kl_bound",
    "potential",
    "steer",
]
