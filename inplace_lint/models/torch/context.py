"""The library's state in one run, and the view of any value as the tensors that it may hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ...autograd.cuts import SEEN, Cut, Lineage
from ...autograd.data_types import DEFAULT_DEVICE, FLOAT32, DataType, Device
from ...autograd.graph import Graph, Operands
from ...autograd.tensors import History, Node, Role, Save, Storage, Tensor, Write, WriteKind
from ...guards import FALSE, TRUE, Guard
from ...interpreter import lookups, references
from ...interpreter.machine import Machine
from ...interpreter.values import (
    Arguments,
    Choice,
    Class,
    Instance,
    Items,
    Sort,
    Table,
    Unknown,
    Value,
)
from ...moments import Moment
from .training_log import TrainingLog


@dataclass(slots=True, eq=False)
class Provenance:
    """How the result of unseen code hangs in the graph. Each part of it gets a node of its own."""

    moment: Moment
    operation: str
    needs_grad: Guard
    edges: list[tuple[Guard, Node]] = field(default_factory=list)
    saves: list[Save] = field(default_factory=list)
    holds_tensors: Guard = FALSE
    is_input: bool = False  # an entry point's argument, whose named parts may be anything


@dataclass(slots=True, eq=False)
class Opaque:
    """What has been learnt about an unknown value."""

    tensor: Tensor | None = None
    provenance: Provenance | None = None
    maker: str = ""  # the imported function or class that gave it
    is_module: bool = False  # it is used as one, so gradients pass through it
    trains: Guard | None = None  # whether it has parameters that need grad
    parameters: Tensor | None = None  # one tensor stands for all of them
    is_evaluated: bool = False
    is_zeroed: bool = False
    owns: dict[Value, Guard] | None = None  # as an optimizer, by network


@dataclass(slots=True)
class ModuleCall:
    cls: Class
    result: Value
    grad_enabled: bool
    input_needs_grad: bool


@dataclass(slots=True, eq=False)
class Application:
    """One run of an op. A fix must be right for all that happened on the lines it touches."""

    name: str  # in the table, or `Tensor.__getitem__` or `Tensor.__setitem__`
    given: Arguments
    moment: Moment
    grad_enabled: Guard
    autocast: Guard
    results: Sequence[Tensor] = ()  # those that it made, which leaves out views


@dataclass(frozen=True, slots=True)
class Unseen:
    """What torch's models ask about objects whose class is not visible."""

    may_be_module: Callable[[Unknown], bool]  # for an attribute of a module
    state: Callable[["Torch", Unknown, Role], list[Tensor]]
    trains: Callable[["Torch", Unknown], Guard]
    call: Callable[["Torch", Value, Arguments], Value]
    spread: Callable[[Machine, Instance, Arguments], Arguments]  # a batch given as `**batch`


class Torch:
    def __init__(self, vm: Machine, unseen: Unseen) -> None:
        self.vm = vm
        self.unseen = unseen
        self.guards = vm.guards
        self.graph = Graph(vm, follows_lineage=vm.bindings is not None)
        self.training = TrainingLog()
        self.autocast: Guard = FALSE
        self.autocast_dtype = DataType("", True, True)
        self.autocast_device = ""  # its type, where the code shows it
        self.default_dtype, self.default_device = FLOAT32, DEFAULT_DEVICE
        # What unknown arguments ask for, and the values that stand for unnamed ones.
        self.dtypes: dict[object, DataType] = {}
        self.devices: dict[object, Device] = {}
        self.placements: dict[DataType | Device, Unknown] = {}
        self._conditions: dict[object, Guard] = {}
        self.is_distributed = False  # the code has shown that it may run on several ranks
        self.fuses_attention: Guard = TRUE  # unless the program chooses among the kernels
        self.module_depth = 0
        self.hook_dicts: set[str] = set()  # those that some module has a hook in
        self.networks: dict[Value, str] = {}  # the outermost modules called, with their names
        self.stepped_networks: set[Value] = set()  # had a gradient when an unseen optimizer stepped
        self.opaque_owners: dict[Tensor, Unknown] = {}
        self.optimized: set[Tensor] = set()
        self.opaque_optimizers: dict[Unknown, list[Guard]] = {}  # with what each must own one of
        self.wrappers: list[tuple[Moment, Guard]] = []  # DDP, and when it broadcasts BatchNorm's
        self.broadcast_times: list[int] = []  # when a DDP wrapper may have sent its buffers
        self.module_calls: list[ModuleCall] = []  # of the classes in the checked file
        self.applications: list[Application] = []
        self.receiver: Instance | None = None  # the object whose method is the entry point
        self.notes_holders = False  # for every write, not only for those that may need a fix

    def release(self) -> None:
        """Breaks a finished run's cycles, which the garbage collector is slow to free."""
        self.graph.release()
        for scope in self.vm.modules.values():
            scope.variables.clear()
        vars(self.vm).clear()
        vars(self).clear()

    @cached_property
    def module_class(self) -> Class:
        return self.modelled("torch.nn.Module")

    @cached_property
    def has_gpu(self) -> Guard:
        return self.guards.free("it runs on a GPU", "it runs on a CPU")

    @cached_property
    def is_whole_program(self) -> bool:
        """Whether this run is a script's, so that what it does not show does not happen."""
        return any(scope.is_running for scope in self.vm.modules.values())

    @cached_property
    def _unseen_placement(self) -> tuple[DataType, Device]:
        return DataType(is_float=True), Device()

    def place_state(self, tensor: Tensor) -> None:
        """For a parameter or a buffer. A caller that we cannot see may cast or move its module."""
        if not self.is_whole_program:
            dtype, device = self._unseen_placement
            tensor.dtype = dtype if tensor.dtype is FLOAT32 else tensor.dtype
            tensor.device = device if tensor.device is DEFAULT_DEVICE else tensor.device

    def condition(self, words: str, key: object = None) -> Guard:
        """Something usual that the code does not show. The same key gives the same answer."""
        key = key or words
        if key not in self._conditions:
            self._conditions[key] = self.guards.free(words)
        return self._conditions[key]

    def modelled(self, path: str) -> Class:
        cls = lookups.external(self.vm, path)
        assert isinstance(cls, Class)
        return cls

    def is_module(self, value: Value) -> bool:
        return type(value) is Instance and value.cls.inherits(self.module_class)

    def provenance_of(self, value: Unknown) -> Provenance | None:
        part: Value = value
        is_named = False
        while isinstance(part, Unknown) and part.sort is Sort.ANY:
            if part.model and part.model.is_module:
                break
            if part.model and (provenance := part.model.provenance):
                assert isinstance(provenance, Provenance)
                return None if provenance.is_input and is_named else provenance
            is_named = is_named or part.is_attribute or part.is_keyed
            part = part.parent
        return None

    def shadow(self, value: Unknown) -> Tensor:
        """The tensor that an unknown value is, if it is one."""
        learnt = opaque(value)
        if learnt.tensor is None:
            history = History([])
            if provenance := self.provenance_of(value):
                node = Node(
                    provenance.moment, provenance.operation, provenance.edges, provenance.saves
                )
                node.holds_tensors = provenance.holds_tensors
                history = History(
                    [self.graph.add(node)], provenance.needs_grad, provenance.needs_grad
                )
            elif self.graph.follows_lineage:
                cuts = noted_cuts(value)
                history.lineage = Lineage(bool(cuts) or _is_loaded(value), cuts)
            # If a slice is a tensor, so is the whole, and they share their memory.
            whole = value.derived.get("slice of")
            unseen = Storage(is_tensor=False, is_foreign=True)
            learnt.tensor = Tensor(self.shadow(whole).storage if whole else unseen, history)
        return learnt.tensor

    def known_tensor(self, value: Value) -> Tensor | None:
        """The value as a tensor, if it is one or has been used as one."""
        if type(value) is Tensor:
            return value
        if isinstance(value, Unknown) and value.model and value.sort is Sort.ANY:
            tensor: Tensor | None = value.model.tensor
            return tensor if tensor and tensor.storage.is_tensor else None
        return None

    def is_in_graph(self, value: Value) -> bool:
        if type(value) is Tensor:
            return value.history.needs_grad != FALSE
        if not isinstance(value, Unknown) or value.sort is not Sort.ANY:
            return False
        if value.model and value.model.tensor:
            return bool(value.model.tensor.history.needs_grad)
        return self.provenance_of(value) is not None

    def is_tensor_like(self, value: Value) -> bool:
        if type(value) is Choice:
            return any(self.is_tensor_like(option) for _, option in value.options)
        return self.known_tensor(value) is not None or self.is_in_graph(value)

    def as_tensor(self, value: Value) -> Tensor:
        """A value that the program uses as only a tensor can be used."""
        if type(value) is Tensor:
            tensor = value
        else:
            is_possible = isinstance(value, Unknown) and value.sort is Sort.ANY
            tensor = self.shadow(value if is_possible and isinstance(value, Unknown) else Unknown())
        tensor.storage.is_tensor = True
        return tensor

    def operands(self, value: Value, guard: Guard = TRUE, depth: int = 4) -> Operands:
        if type(value) is Tensor:
            return [(guard, value)]
        if isinstance(value, Unknown):
            is_possible = value.sort is Sort.ANY and not value.path
            return [(guard, self.shadow(value))] if is_possible else []
        found: Operands = []
        self.vm.spend()
        if type(value) is Choice:
            for inner, option in value.options:
                if self.guards.are_compatible(
                    self.vm.guard, here := self.guards.both(guard, inner)
                ):
                    found += self.operands(option, here, depth)
        elif depth and isinstance(value, Items | Table | Instance) and not self.is_module(value):
            for part in references.parts_of(value):
                if type(value) is not Instance or type(part) is not Instance:
                    found += self.operands(part, guard, depth - 1)
        return found

    def result(self, node: tuple[Node | None, Guard], dtype: DataType | None = None) -> Tensor:
        history = History([node[0]], node[1], node[1]) if node[0] else History([])
        return Tensor(Storage(), history, dtype=dtype or DataType())

    def computed(self, operation: str, inputs: Operands, holds_tensors: bool = False) -> Tensor:
        """The result of a differentiable op that saves nothing which we can name."""
        node = self.graph.node(operation, inputs)
        if node[0] and holds_tensors:
            node[0].holds_tensors = node[1]
        tensor = self.result(node)
        tensor.storage.is_foreign, tensor.history.lineage = True, self.graph.lineage(inputs)
        return tensor

    def provenance(self, operation: str, inputs: Operands) -> Provenance | None:
        node, recorded = self.graph.node(operation, inputs)
        return (
            Provenance(node.moment, operation, recorded, node.edges, [], recorded) if node else None
        )

    def leaf(self, storage: Storage, needs_grad: Guard, moment: Moment | None = None) -> Tensor:
        history = History([], needs_grad, lineage=SEEN)
        self.vm.effects += needs_grad == TRUE
        node = Node(moment or self.vm.now(), "", [], [], leaf=history)
        history.nodes.append(self.graph.add(node))
        return Tensor(storage, history, dtype=DataType(is_float=True))

    def log(self, name: str, given: Arguments) -> Application:
        vm = self.vm
        moment = Moment(vm.time, vm.node, vm.calls, None)
        with_grad = self.graph.grad_enabled if self.graph.is_recording else FALSE
        application = Application(name, given, moment, with_grad, self.autocast)
        self.applications.append(application)
        return application

    def overwrite(
        self,
        tensor: Tensor,
        kind: WriteKind,
        operation: str,
        node: tuple[Node | None, Guard] = (None, FALSE),
        chosen_at: Moment | None = None,
    ) -> Write:
        """Write a tensor, noting who else would see it, which decides whether a fix is safe."""
        hazards, storage = len(self.graph.hazards), tensor.storage
        write = self.graph.write(tensor, kind, operation, node, chosen_at)
        if kind is WriteKind.OPTION:
            write.held_by = references.variables_of(self.vm, lambda each: tensor_in(each) is tensor)
        was_saved = any(memory.saves for _, memory in storage.memories())
        if self.notes_holders or was_saved or len(self.graph.hazards) > hazards:
            write.names, write.is_shared = references.holders(
                self.vm,
                lambda value: tensor_in(value) is tensor,
                lambda value: (
                    (other := tensor_in(value)) is not None and storage.may_overlap(other.storage)
                ),
            )
            write.is_shared |= storage.is_foreign or storage.role is not Role.ACTIVATION
        return write


def opaque(value: Unknown) -> Opaque:
    if value.model is None:
        value.model = Opaque()
    learnt: Opaque = value.model
    return learnt


def with_owners(value: Value) -> Iterator[Unknown]:
    while isinstance(value, Unknown):
        yield value
        value = value.parent


def noted_cuts(value: Unknown) -> tuple[Cut, ...]:
    """Those that it comes from, or that the array or the result does of which it is a part."""
    return next((each.notes for each in with_owners(value) if each.notes), ())


def _is_loaded(value: Unknown) -> bool:
    """Whether it is part of a data loader's batch, which has no graph."""
    makers = (each.model.maker for each in with_owners(value) if each.model)
    return any(maker.startswith("torch.utils.data.") for maker in makers)


def tensor_in(value: Value) -> Tensor | None:
    if isinstance(value, Unknown) and value.model:
        value = value.model.tensor
    return value if isinstance(value, Tensor) else None
