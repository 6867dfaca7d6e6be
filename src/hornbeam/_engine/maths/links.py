"""Link functions, which kernels apply to whole arrays. An argument's class selects the formula."""

from typing import NamedTuple

from hornbeam._engine.maths import elementary
from hornbeam._engine.runtime.jit import case, generic


class Link(NamedTuple):
    """The base of the link functions. It has a field because Numba cannot pass an empty tuple."""

    unused: int = 0


class Sigmoid(Link): ...


class Exp(Link): ...


class Log(Link): ...


class SoftPlus(Link): ...


class Heaviside(Link): ...


@generic
def apply_link(link: Link, x: float) -> float:
    raise NotImplementedError


case(apply_link, Sigmoid)(lambda link, x: elementary.sigmoid(x))
case(apply_link, Exp)(lambda link, x: elementary.exp(x))
case(apply_link, Heaviside)(lambda link, x: 1.0 if x > 0 else 0.0)
case(apply_link, Log)(lambda link, x: elementary.log(x))
case(apply_link, SoftPlus)(lambda link, x: elementary.softplus(x))
