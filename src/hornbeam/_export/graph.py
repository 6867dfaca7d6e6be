"""The description of a model that every writer reads: a graph of steps from columns to predictions.

A step maps one row's operands to its results. Those are float64, with NaN for a missing value, but
for the columns of text, which only the steps that say so can read. Rounding to float32 is a step
like any other, so a writer needs to know nothing of where a model's precision matters.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hornbeam._engine import F32, F64, Array
from hornbeam._export.forest import Forest


@dataclass(frozen=True)
class Variable:
    """An input column or a step's result."""

    number: int

    def __str__(self) -> str:
        return f"v{self.number}"


Operand = Variable | float
Label = str | int | float | bool

Function = Literal[
    "add",  # Of any number of operands, like the next two.
    "max",  # The result is undefined if an operand is missing.
    "min",
    "subtract",
    "multiply",
    "divide",  # A divisor of 0 gives an infinite or a missing value.
    "abs",
    "floor",
    "exp",
    "log",  # Of a positive number.
    "float32",  # The nearest one. Beyond its range, some number that is beyond it too.
    "if_less",  # (a, b, then, otherwise). A missing value is neither less nor equal.
    "if_equal",
    "if_missing",  # (a, then, otherwise)
]


class Apply(NamedTuple):
    """A function of numbers, with one result."""

    function: Function


class Encode(NamedTuple):
    """The code of a category of text. A missing category has none."""

    codes: dict[str, float]
    unseen: float
    trims: bool = False  # Whether the text first loses its leading and trailing spaces.


class Words(NamedTuple):
    """The sums of the weights of the distinct words in a text. A missing text has no words.

    A word is a run of ASCII letters and digits and of any characters beyond ASCII. Only ASCII
    letters are put in lower case.
    """

    words: list[str]  # Ascending.
    weights: F32  # Words by results.


class Lookup(NamedTuple):
    """The row of a table whose keys equal the operands, none of which is missing."""

    keys: Array  # Rows by operands, in lexicographic order. Like `table`, float32 or float64.
    table: Array  # Rows by results, with a last row for any other operands.


class Interpolate(NamedTuple):
    """Piecewise linear functions of one operand, which are level beyond their knots."""

    knots: F64  # Ascending, and at least two.
    heights: F64  # Knots by results, with a last row for a missing operand.


class Kernel(NamedTuple):
    """Weighted sums of exp(-d), or if smooth (1 + d) exp(-d), at each centre's distance d."""

    centres: F32  # Centres by operands, none of which is missing.
    weights: F32  # Centres by results.
    is_smooth: bool


class Affine(NamedTuple):
    """`biases + operands @ weights`."""

    weights: F64  # Operands by results.
    biases: F64


Step = Apply | Encode | Words | Lookup | Interpolate | Kernel | Affine | Forest


class Node(NamedTuple):
    step: Step
    operands: tuple[Operand, ...]
    results: tuple[Variable, ...]


InputKind = Literal[
    "number",
    "integer",  # One of some categories.
    "offset",  # It must not be missing.
    "exposure",  # It must be above 0.
    "text",
    "date",
    "time",
    "duration",
    "ignored",
]


class Input(NamedTuple):
    """A raw column. Dates, times and durations enter the graph as days."""

    name: str
    kind: InputKind
    variable: Variable
    date_format: str | None = None  # How the training file spelled it.
    decimal_mark: str | None = None  # That file's, where it grouped thousands.

    @property
    def is_offset(self) -> bool:
        return self.kind in ("offset", "exposure")


@dataclass(frozen=True)
class Description:
    """All that an export needs to know of a model."""

    inputs: list[Input]
    nodes: list[Node]  # Each comes after those whose results it reads.
    predictions: list[Operand]  # For a classifier, positions in `classes`.
    probabilities: list[Operand]  # Only a classifier has any, or any classes.
    classes: list[Label]
    columns: dict[str, Operand]
    """The numbers that `hornbeam predict` writes, by their headings."""

    has_label_column: bool  # Whether it then writes the predicted class.
    missing_markers: list[float | str]  # Cells that stand for a missing value.

    def categories_of(self, column: Input) -> set[str]:
        """The categories that the model knows in a column of text."""
        return {key for step in self.encodings_of(column) for key in step.codes}

    def encodings_of(self, column: Input) -> list[Encode]:
        """The steps that give codes to a column of text."""
        steps = (node.step for node in self.nodes if column.variable in node.operands)
        return [step for step in steps if isinstance(step, Encode)]

    def nodes_for(self, wanted: Iterable[Operand]) -> list[Node]:
        """The nodes that these operands depend on, in order."""
        needed, nodes = set(wanted), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.results):
                needed.update(node.operands)
                nodes.append(node)
        return nodes[::-1]


class Graph:
    """A description's inputs and nodes, as they are being built."""

    def __init__(self) -> None:
        self.inputs: list[Input] = []
        self.nodes: list[Node] = []
        self._count = 0
        self._read: dict[tuple[str, InputKind], Variable] = {}
        self._applied: dict[tuple[Function, tuple[Operand, ...]], Variable] = {}

    def _variable(self) -> Variable:
        self._count += 1
        return Variable(self._count - 1)

    def input(
        self,
        name: str,
        kind: InputKind,
        date_format: str | None = None,
        decimal_mark: str | None = None,
    ) -> Variable:
        """A column's variable. Several parts of a model may ask for it."""
        if (name, kind) not in self._read:
            self.inputs.append(Input(name, kind, self._variable(), date_format, decimal_mark))
            self._read[name, kind] = self.inputs[-1].variable
        return self._read[name, kind]

    def add(self, step: Step, operands: Sequence[Operand], results: int = 1) -> list[Variable]:
        """Add a node, and return its results."""
        variables = [self._variable() for _ in range(results)]
        self.nodes.append(Node(step, tuple(operands), tuple(variables)))
        return variables

    def apply(self, function: Function, *operands: Operand) -> Operand:
        """A function's result. The same call gives the same variable again."""
        if function in ("add", "max", "min") and len(operands) == 1:
            return operands[0]
        if (function, operands) not in self._applied:
            [self._applied[function, operands]] = self.add(Apply(function), operands)
        return self._applied[function, operands]
