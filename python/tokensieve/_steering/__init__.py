"""Generation as inference: weighted particles, steered by potentials."""

from .population import Particle
from .posterior import Posterior, kl_bound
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
