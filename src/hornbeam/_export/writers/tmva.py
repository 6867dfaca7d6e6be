"""TMVA's XML: the weights file of a gradient-boosted BDT, which `TMVA::Reader` books.

The format holds one forest on plain numbers and one of three links, so this writer recognises the
graphs that are no more than that, and refuses any other.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple
from xml.sax.saxutils import escape

from hornbeam._engine import HornbeamError
from hornbeam._export.forest import Forest
from hornbeam._export.graph import Apply, Description, Node, Operand
from hornbeam._export.writers.tmva_trees import MOST_NODES, Cuts, TooLargeError, TreeConverter

Analysis = Literal["Classification", "Multiclass", "Regression"]

# The reader goes by these to tell the versions of its format apart.
_RELEASES = {"TMVA Release": "4.2.1 [262657]", "ROOT Release": "6.40/00 [403456]"}
_KINDS = {"integer": "categories", "offset": "an offset", "exposure": "an exposure"}


class Bdt(NamedTuple):
    """A description in the terms of the format."""

    analysis: Analysis
    forest: Forest
    variables: list[int]  # For each of the forest's features, its place among the inputs.
    markers: list[list[float]]  # For each of them, the numbers that mean a missing value.
    intercepts: list[float]


def write(model: Description) -> str:
    """The XML file's text."""
    bdt = as_bdt(model)
    try:
        trees = _trees(bdt)
    except TooLargeError:
        raise _refusal(
            f"trees this large: with their cuts for missing values, they pass {MOST_NODES:,} nodes "
            "or are too deep. A lower max_depth would fit"
        ) from None
    return "\n".join([*_preamble(model, bdt.analysis, len(trees)), *_weights(bdt, trees), ""])


def as_bdt(model: Description) -> Bdt:
    """The model as a BDT, or an error that names the part which the format cannot hold."""
    for column in model.inputs:
        if column.kind not in ("number", "ignored"):
            kind = _KINDS.get(column.kind, "text" if column.kind == "text" else f"{column.kind}s")
            raise _refusal(f"column {column.name!r}, which holds {kind}")
        if ":=" in column.name or not column.name.isprintable():
            raise _refusal(f"the name {column.name!r}")
    forests = [node for node in model.nodes if not isinstance(node.step, Apply)]
    if len(forests) != 1 or not isinstance(forest := forests[0].step, Forest):
        raise _refusal("this model, which is not the trees of one booster")
    makers: dict[Operand, Node] = {result: node for node in model.nodes for result in node.results}
    steps, operands = _Steps(model, makers), forests[0].operands
    features = [steps.column_of(each) for each in operands[: forest.feature_count]]
    intercepts = [each for each in operands[forest.feature_count :] if isinstance(each, float)]
    if len(intercepts) != len(forests[0].results):
        raise _refusal("this model, whose trees add to those of another")
    analysis = steps.analysis_of(list(forests[0].results))
    return Bdt(analysis, forest, [x for x, _ in features], [x for _, x in features], intercepts)


class _Steps(NamedTuple):
    """The steps of a graph before and after its forest."""

    model: Description
    makers: dict[Operand, Node]

    def column_of(self, feature: Operand) -> tuple[int, list[float]]:
        """The place of the input that a feature is, and the numbers that make it missing."""
        markers = []
        while (test := self._operands(feature, "if_equal")) and isinstance(test[1], float):
            if not (isinstance(test[2], float) and math.isnan(test[2]) and test[0] == test[3]):
                break
            feature = test[0]
            markers.append(test[1])
        places = {each.variable: place for place, each in enumerate(self.model.inputs)}
        cell = self._operand(feature, "float32", 0)
        if cell not in places:
            raise _refusal("this model, which has categories or derived features")
        return places[cell], markers

    def analysis_of(self, margins: list[Operand]) -> Analysis:
        """The kind of analysis whose link the model has."""
        model = self.model
        if len(margins) == 1 and model.predictions == margins:
            return "Regression"
        if len(margins) == 1 and model.probabilities:
            denominator = self._operand(model.probabilities[-1], "divide", 1)
            exponent = self._operand(self._operand(denominator, "add", 1), "exp", 0)
            if self._operands(exponent, "subtract") == (0.0, margins[0]):
                return "Classification"
        powers = (self._operand(each, "divide", 0) for each in model.probabilities)
        exponents = (self._operand(each, "exp", 0) for each in powers)
        if [self._operand(each, "subtract", 0) for each in exponents] == margins:
            return "Multiclass"
        raise _refusal(
            "this model's objective. It holds classifiers with probabilities, and regressors of "
            "one target with no link"
        )

    def _operands(self, result: Operand | None, function: str) -> tuple[Operand, ...]:
        """The operands of the step that makes `result`, or none unless it is that function."""
        node = None if result is None else self.makers.get(result)
        return (
            node.operands
            if node and isinstance(node.step, Apply) and node.step.function == function
            else ()
        )

    def _operand(self, result: Operand | None, function: str, place: int) -> Operand | None:
        operands = self._operands(result, function)
        return operands[place] if operands else None


def _refusal(part: str) -> HornbeamError:
    return HornbeamError(f"TMVA's XML cannot hold {part}. Export a C++ header, with .h, instead.")


def _trees(bdt: Bdt) -> list[Cuts]:
    """The trees in the reader's order: one for each class in turn, and the intercepts first."""
    forest = bdt.forest
    # The reader gives tanh of the sum, which is 2p - 1 if the sum is half of the log odds.
    scale = 0.5 if bdt.analysis == "Classification" else 1.0
    converter = TreeConverter(forest, bdt.variables, bdt.markers, scale)
    by_class: list[list[Cuts]] = [[scale * each] for each in bdt.intercepts]
    for root, first in zip(forest.roots.tolist(), forest.outputs.tolist(), strict=True):
        for place in range(forest.leaves.shape[1]):
            by_class[first + place].append(converter.convert(root, place))
    rounds = range(max(map(len, by_class)))
    return [trees[at] if at < len(trees) else 0.0 for at in rounds for trees in by_class]


def _preamble(model: Description, analysis: Analysis, tree_count: int) -> Iterator[str]:
    yield '<?xml version="1.0"?>'
    yield '<MethodSetup Method="BDT::BDTG">'
    yield "<GeneralInfo>"
    for name, value in (_RELEASES | {"Creator": "hornbeam", "AnalysisType": analysis}).items():
        yield f'<Info name="{name}" value="{value}"/>'
    yield "</GeneralInfo>"
    yield "<Options>"
    for name, value in {"NTrees": str(tree_count), "BoostType": "Grad"}.items():
        yield f'<Option name="{name}" modified="Yes">{value}</Option>'
    yield "</Options>"
    yield f'<Variables NVar="{len(model.inputs)}">'
    for index, column in enumerate(model.inputs):
        yield f'<Variable VarIndex="{index}" {_variable(column.name)}/>'
    yield "</Variables>"
    yield '<Spectators NSpec="0"/>'
    usual = {"Classification": ["Signal", "Background"], "Regression": ["Regression"]}
    classes = usual.get(analysis, list(map(str, model.classes)))
    yield f'<Classes NClass="{len(classes)}">'
    for index, name in enumerate(classes):
        if not name.isprintable():
            raise _refusal(f"the name {name!r}")
        yield f'<Class Name={_quoted(name)} Index="{index}"/>'
    yield "</Classes>"
    if analysis == "Regression":
        yield f'<Targets NTrgt="1"><Target TargetIndex="0" {_variable("prediction")}/></Targets>'
    yield '<Transformations NTransformations="0"/>'
    yield "<MVAPdfs/>"


def _variable(name: str) -> str:
    expression = _quoted(name.replace(" ", ""))  # As `AddVariable` stores it, to be compared.
    names = " ".join(f"{key}={expression}" for key in ("Expression", "Label", "Internal"))
    return f'{names} Title={_quoted(name)} Unit="" Type="F" Min="0" Max="0"'


def _quoted(text: str) -> str:
    """An attribute's value. ROOT's parser knows only double quotation marks."""
    return '"' + escape(text, {'"': "&quot;"}) + '"'


def _weights(bdt: Bdt, trees: list[Cuts]) -> Iterator[str]:
    # Gradient boosting's trees are regression trees, which is type 1. The reader ignores their
    # weights, but that it adds the first one to a regressor's sum.
    yield f'<Weights NTrees="{len(trees)}" AnalysisType="1">'
    for index, tree in enumerate(trees):
        weight = int(index > 0 or bdt.analysis != "Regression")
        yield f'<BinaryTree type="DecisionTree" boostWeight="{weight}" itree="{index}">'
        yield from _nodes(tree)
        yield "</BinaryTree>"
    yield "</Weights>"
    yield "</MethodSetup>"


def _nodes(tree: Cuts) -> Iterator[str]:
    """A tree's elements, depth first. Nine digits give a float32 back."""
    pending: list[tuple[Cuts, str, int] | None] = [(tree, "s", 0)]
    while pending:
        if (entry := pending.pop()) is None:
            yield "</Node>"
            continue
        node, side, depth = entry
        start = f'<Node pos="{side}" depth="{depth}" NCoef="0" cType="1" rms="0" purity="0"'
        if isinstance(node, float):
            yield f'{start} IVar="-1" Cut="0" res="{node:.9g}" nType="-99"/>'
        else:
            yield f'{start} IVar="{node.variable}" Cut="{node.value:.9g}" res="0" nType="0">'
            pending += [None, (node.right, "r", depth + 1), (node.left, "l", depth + 1)]
