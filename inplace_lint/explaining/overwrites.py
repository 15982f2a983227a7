"""How well a suspect fits the tensor that "modified by an inplace operation" describes.

The node that the error names is the op that saved the tensor, if that was its own output. For a
saved input it is the tensor's `grad_fn` when the error is raised, and so the last write's.
"""

import ast
from collections.abc import Iterable, Iterator

from ..findings import Use
from ..models.unseen import naming
from ..rules.accounts import operation_name
from . import operations
from .code import Code, last_name
from .log import Failure
from .origins import Kind, Origin, is_inplace, origins_of_result
from .suspects import Clue, Suspect, strongest

_HIGH_VERSION = 5
_DISCRETE_TYPES = ("Long", "Int", "Bool", "Byte", "Short", "Char")
_COMMON_SIZE = 4  # or less: kernels, strides and colours, which match by chance
_OPEN = (Kind.UNSEEN, Kind.ARGUMENT)


class Overwritten:
    def __init__(self, code: Code, failure: Failure) -> None:
        self._code = code
        self._failure = failure
        self._failed = failed = operations.stem(failure.failed_node)
        # Where the message is silent, the op whose backward failed may have made the tensor.
        is_untold = failure.shape is None and failed and operations.may_keep_output(failed)
        self._node = operations.stem(failure.node) or (failed if is_untold else "")
        self._named = f"the error names {failure.node or failure.failed_node}"
        is_matrix = failure.shape is None or len(failure.shape) == 2
        self._is_transposed = is_matrix and self._node in operations.OF_TRANSPOSED_WEIGHT
        self._is_discrete = any(each in failure.tensor_type for each in _DISCRETE_TYPES)
        self._is_much_written = (failure.expected_version or 0) >= _HIGH_VERSION

    def clues(self, suspect: Suspect) -> Iterator[Clue]:
        is_on_weight = self._is_transposed and suspect.account.is_state
        if suspect.code == "IPL401":
            yield from self._broadcast()
        elif suspect.is_forward_write or (suspect.origins and not is_on_weight):
            yield from self._write(suspect)
        else:
            yield from self._update()
        if self._failure.shape is not None:
            yield from self._shape(suspect, self._failure.shape)

    def _placed(self, use: Use | Origin) -> str:
        name = use.operation if isinstance(use, Use) else use.name
        return f"{operation_name(name or 'some code')} ({self._code.where(use.place)})"

    def _write(self, suspect: Suspect) -> Iterator[Clue]:
        if self._node:
            yield strongest([*self._on_output(suspect), self._on_input(suspect)])
            if not suspect.finding and suspect.scope.without_grad(suspect.node):
                yield Clue(-2.5)
            if not suspect.finding and naming.is_data(suspect.name_written):
                yield Clue(-2)
        elif self._failure.shape is not None:
            yield self._without_graph(suspect)
            yield from self._saved(suspect, 2.5)
        else:  # Early releases say nothing of the tensor, and a pasted line may be cut short.
            yield strongest([Clue(-3), *self._saved(suspect, 5), *self._on_any_output(suspect)])
        is_repeated = suspect.account.is_state or suspect.scope.loops_around(suspect.node)
        if self._is_much_written and not is_repeated:
            yield Clue(-2)
        for use in [e for e in suspect.savers if operations.makes(e.operation, self._failed)][:1]:
            yield Clue(2, f"{self._failure.failed_node} failed, as {self._placed(use)} would", use)

    def _saved(self, suspect: Suspect, weight: float) -> Iterator[Clue]:
        for use in suspect.savers[:1]:
            yield Clue(weight, f"{self._placed(use)} may have saved its tensor", use)

    def _on_output(self, suspect: Suspect) -> Iterator[Clue]:
        node, named = self._node, self._named
        for use in suspect.savers:
            if use.part == "output" and operations.makes(use.operation, node):
                fits = [self._version_fit(e) for e in suspect.origins if e.place == use.place]
                text = f"{named}, and this writes the output of {self._placed(use)}"
                yield Clue(7.5 + max(fits, default=0), text, use)
        keeps_output = operations.may_keep_output(node)
        for origin in suspect.origins:
            use = Use(origin.name, origin.place, "output")
            if origin.kind is Kind.RESULT and operations.makes(origin.name, node):
                text = f"{named}, and this may write the output of {self._placed(use)}"
                if keeps_output:
                    yield Clue(7 - origin.guesses * 0.75 + self._version_fit(origin), text, use)
                elif suspect.scope.without_grad(suspect.node):  # it leaves no node of its own
                    yield Clue(3 + bool(suspect.savers), text)
            elif origin.kind in _OPEN and keeps_output and origin.guesses < 3:
                if _mentions(origin.built, node):
                    yield Clue(5, f"{named}, which {self._placed(use)} is built with", use)
                yield self._from_afar(suspect, origin)

    def _on_any_output(self, suspect: Suspect) -> Iterator[Clue]:
        for origin in suspect.origins:
            if origin.kind is Kind.RESULT and operations.saves_output(origin.name):
                text = f"this may write the output that {self._placed(origin)} saves"
                yield Clue(6 - origin.guesses, text, Use(origin.name, origin.place, "output"))
            elif origin.kind in _OPEN and origin.guesses < 2:
                yield self._from_afar(suspect, origin)

    def _from_afar(self, suspect: Suspect, origin: Origin) -> Clue:
        # Dropout often follows an activation, and another activation hardly ever does.
        as_option = 2.5 if "dropout" in suspect.operation.lower() else -2
        weight = (as_option if suspect.account.is_option else 1.5) - origin.guesses / 2
        if origin.kind is Kind.ARGUMENT:
            return Clue(weight + 0.5, "its tensor comes from a caller, which may have saved it")
        return Clue(weight, f"its tensor comes from {self._placed(origin)}, which was not followed")

    def _version_fit(self, origin: Origin) -> float:
        """An op that works in place saves its output at version 1 or more."""
        expected = self._failure.expected_version
        if expected is None or origin.built is None:
            return 0
        is_raised = origin.name.endswith("_") or is_inplace(origin.built)
        return 1 if is_raised == (expected > 0) else -1.5

    def _on_input(self, suspect: Suspect) -> Clue:
        node = self._node
        inputs = [each for each in suspect.savers if each.part != "output"]
        is_own = operations.makes(suspect.operation, node)
        if is_own or (suspect.is_through_view and node == operations.WRITTEN_THROUGH_VIEW):
            text = f"{self._named}, which this write leaves on its tensor"
        elif operations.is_of_view(node):
            text = f"{self._named}, which a write leaves on the views of its tensor"
        else:
            return Clue(-1 if inputs else -11)  # a later write may have left its own
        if inputs:
            text += f", and {self._placed(inputs[0])} reads that first"
            return Clue(3.5 if self._is_transposed else 6, text, inputs[0])
        is_telling = is_own and not suspect.account.is_option  # models have hundreds of those
        if any(each.kind in _OPEN for each in suspect.origins):
            return Clue(2.5 if is_telling else -0.5, text)
        return Clue(-3 if suspect.account.is_option else 0, text)

    def _without_graph(self, suspect: Suspect) -> Clue:
        """A write would give its tensor a node, unless no gradient is involved."""
        sources = [each for each in suspect.origins if each.kind is not Kind.VIEW][:3]
        makers = filter(None, (operations.traits(each.name) for each in suspect.origins[:1]))
        is_discrete = naming.is_discrete(suspect.name_written) or any(e.is_discrete for e in makers)
        is_trained = any(e.kind is Kind.RESULT and operations.has_state(e.name) for e in sources)
        if is_trained or any(each.part == "output" for each in suspect.savers):
            return Clue(-14)
        if is_discrete != self._is_discrete:
            return Clue(-4 if is_discrete else -2.5)
        if is_discrete:
            return Clue(2.5, f"the tensor is a {self._failure.tensor_type}, as an index or mask is")
        if suspect.account.is_state:
            return Clue(3, "the tensor has no `grad_fn`, and this writes a parameter or a buffer")
        if any(each.kind is Kind.DATA for each in sources):
            return Clue(0.5, "the tensor has no `grad_fn`, and what this writes may have none")
        is_computed = all(each.kind is Kind.RESULT for each in sources)
        return Clue(-4 if is_computed or suspect.account.is_option else -1)

    def _update(self) -> Iterator[Clue]:
        """A step, or an old graph that one has spoilt: the tensor must be a weight."""
        failure = self._failure
        if self._is_transposed:
            yield Clue(5, f"a matrix from {failure.node} is a linear layer's weight, transposed")
        elif self._node or self._is_discrete:
            yield Clue(-10)
        elif failure.shape is not None:
            weight = 3 if len(failure.shape) > 1 else 1.5
            yield Clue(weight, "the tensor has no `grad_fn`, as a weight has none")
        if self._is_much_written:
            yield Clue(2, f"version {failure.version} suggests a weight that has had many steps")

    def _broadcast(self) -> Iterator[Clue]:
        failure = self._failure
        if self._node:
            yield Clue(-10)
        elif self._is_discrete:
            yield Clue(3, f"a {failure.tensor_type} may be a buffer of positions or a mask")
        elif failure.shape is not None:
            is_channels = len(failure.shape) == 1 and failure.shape != (1,)
            text = "a vector of channels with no `grad_fn` fits a running statistic of BatchNorm"
            yield Clue(4, text) if is_channels else Clue(-2)
        if "BatchNorm" in failure.failed_node:
            yield Clue(3, f"{failure.failed_node} failed")
        if failure.is_distributed:
            yield Clue(2, "the log is of a distributed job")
        if failure.expected_version == 0:  # Building the wrapper has broadcast once already.
            yield Clue(-4)

    def _shape(self, suspect: Suspect, shape: tuple[int | None, ...]) -> Iterator[Clue]:
        if suspect.dimensions > len(shape) and not operations.is_of_view(self._node):
            yield Clue(-3)
        elif suspect.dimensions == len(shape) > 1:
            yield Clue(1, f"it indexes {len(shape)} dimensions, as many as the tensor has")
        built = [each.built for each in suspect.origins if each.guesses < 2]
        built += [each.built for use in suspect.savers[:2] for each in self._layers_at(use)]
        if shared := [e for e in _sizes_in(built) if e in shape and e > _COMMON_SIZE]:
            text = f"its layer or tensor is built with the size {max(shared)}"
            yield Clue(min(len(set(shared)), 2), text)

    def _layers_at(self, use: Use) -> list[Origin]:
        file = self._code.files.get(use.place.path)
        call = file.node_at(use.place) if file else None
        if not (file and isinstance(call, ast.Call)):
            return []
        return origins_of_result(self._code, file.scope_at(call.lineno), call.func)


def _mentions(built: ast.Call | None, node: str) -> bool:
    """As `Block(activation=nn.ReLU)` and `build(dict(type="ReLU"))` do."""
    parts = ast.walk(built) if built else ()
    names = (str(e.value) if isinstance(e, ast.Constant) else last_name(e) for e in parts)
    return any(operations.makes(each, node) for each in names if each.isidentifier())


def _sizes_in(calls: Iterable[ast.Call | None]) -> Iterator[int]:
    for call in filter(None, calls):
        given = [*call.args, *(each.value for each in call.keywords)]
        for part in (item for each in given for item in getattr(each, "elts", [each])):
            if isinstance(part, ast.Constant) and type(part.value) is int:
                yield part.value
