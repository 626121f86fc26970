# SPDX-License-Identifier: MIT
"""Reports each of PyTorch's operators, through a dispatch mode that every thread is in."""
from __future__ import annotations

import functools
import sys
import threading
import weakref
from typing import Any

import torch
from torch.utils import _python_dispatch

from . import say, tensors, tracer
from .schemas import Operator
from .tensors import Description
from .tracer import AFTER, BEFORE, NEW, READ, UNDEFINED, WRITTEN

# In a node's metadata: the handle and the site of the operator that made the node.
TAG = "flyrec"
ENGINE_FILES = ("/torch/autograd/graph.py", "/torch/autograd/__init__.py")
# PyTorch's own frames between a caller and the mode, in older versions.
DISPATCH_FILE = "/torch/utils/_python_dispatch.py"

operators: dict[int, Operator] = {}
current_node = getattr(torch._C, "_current_autograd_node", None)


def describe_inputs(operator: Operator, args: Any, kwargs: Any, examines: bool) -> Description:
    inputs = Description(BEFORE)
    roles = operator.arguments
    given: Any = zip(range(len(roles)), args)
    if kwargs:
        given = [*given, *((operator.indices[name], value) for name, value in kwargs.items()
                           if name in operator.indices)]
    for index, value in given:
        flags = roles[index]
        if value is not None:
            inputs.add(index, value, flags, not operator.communicates and (
                flags == READ | WRITTEN or (examines and flags == READ)))
    return inputs


def describe_results(operator: Operator, args: Any, kwargs: Any, result: Any,
                     inputs: Description) -> Description:
    results = Description(AFTER)
    examines = not (operator.allocates or operator.communicates)
    inherited = UNDEFINED if operator.copies and inputs.has_undefined else 0
    for index, name, flags in operator.written:
        results.add(index, args[index] if index < len(args) else kwargs.get(name),
                    flags | inherited, examines)
    values = result if len(operator.results) > 1 and isinstance(result, tuple) else (result, )
    for index, (flags, value) in enumerate(zip(operator.results, values), len(operator.arguments)):
        if flags and operator.may_alias and tensors.storage_of(value) in inputs.storages:
            flags &= ~NEW
        if flags:
            results.add(index, value, flags | inherited, examines)
    return results


def is_called_by_engine() -> bool:
    """Whether autograd has called the operator, and not a hook or the user's own backward()."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_filename.endswith((__file__, DISPATCH_FILE)):
        frame = frame.f_back
    return not frame or frame.f_code.co_filename.endswith(ENGINE_FILES)


def may_require_gradient(values: Any) -> bool:
    for value in values:
        kind = type(value)
        if (value.requires_grad if kind in tensors.PLAIN
                else may_require_gradient(value) if kind is list
                else isinstance(value, torch.Tensor)):
            return True
    return False


class Observer(_python_dispatch.TorchDispatchMode):  # type: ignore[misc]
    """One for each of Python's threads. Autograd's own threads borrow that of their caller."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        # Autograd gives a result its node only after the mode has returned it.
        self.untagged: tuple[Any, tuple[int, int]] | None = None
        self.running_tag: tuple[int, int] | None = None  # only without current_node()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch's way would import the compiler into every program. See keep_from_compiler()."""
        return False

    def note_running(self, tag: tuple[int, int], _gradients: Any) -> None:
        self.running_tag = tag

    def tag_node(self, reference: Any, tag: tuple[int, int]) -> None:
        tensor = reference()
        if tensor is None:
            return
        with torch._C.DisableTorchFunction():
            # An operator that changes a view in place gives its base a node too.
            nodes = tensor.grad_fn, tensor._base.grad_fn if tensor._is_view() else None
        for node in nodes:
            if node is not None and TAG not in node.metadata:
                node.metadata[TAG] = tag
                if not current_node:
                    node.register_prehook(functools.partial(self.note_running, tag))

    def await_node(self, operator: Operator, result: Any, site: int) -> None:
        while isinstance(result, (list, tuple)) and result:
            result = result[0]
        if isinstance(result, torch.Tensor):
            self.untagged = weakref.ref(result), (operator.handle, site)

    def forward_of_running_node(self) -> tuple[int, int]:
        tag: tuple[int, int] | None
        if current_node:
            node = current_node()
            tag = node.metadata.get(TAG) if node is not None else None
        else:
            tag = self.running_tag
        if tag and is_called_by_engine():
            return tag
        self.running_tag = None
        return 0, 0

    def begin(self, operator: Operator, args: Any, kwargs: Any) -> tuple[Description, int]:
        inputs = describe_inputs(operator, args, kwargs, examines_first(operator))
        traits = operator.traits
        target = kwargs.get("device")
        if inputs.devices or getattr(target, "type", "cpu") not in ("cpu", "meta"):
            traits |= tracer.COVERS
        site: int = tracer.begin(operator.handle, traits, *self.forward_of_running_node())
        if site >= 0:
            inputs.record()
        return inputs, site

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (),
                           kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if types and any(map(tensors.wraps_others, types)):
            if any(map(tensors.is_traced, types)):
                return function(*args, **kwargs)
            if all(hasattr(kind, "__tensor_flatten__") for kind in types):
                return NotImplemented  # the subclass goes first, and its own operators come here
        operator, site = None, -1
        try:
            if self.untagged:
                untagged, self.untagged = self.untagged, None
                self.tag_node(*untagged)
            operator = operators.get(id(function))
            if not operator:
                operator = operators[id(function)] = Operator(function)
            if operator.is_recorded:
                inputs, site = self.begin(operator, args, kwargs)
        except Exception as error:
            give_up(operator, error)
        try:
            result = function(*args, **kwargs)
        except BaseException:
            tracer.end(True)
            raise
        try:
            if operator and site >= 0:
                finish(operator, args, kwargs, result, inputs)
            elif operator:
                note_unrecorded(operator, result)
            if operator and torch.is_grad_enabled() and may_require_gradient(args):
                self.await_node(operator, result, site if site >= 0 else tracer.site())
        except Exception as error:
            give_up(operator, error)
        return result


def examines_first(operator: Operator) -> bool:
    return operator.needs_inputs_first or bool(tracer.TASKS & tracer.HASHES)


def finish(operator: Operator, args: Any, kwargs: Any, result: Any, inputs: Description) -> None:
    results = describe_results(operator, args, kwargs, result, inputs)
    if inputs.devices and not results.devices:
        # A copy to the host may still be on its way.
        results.devices = inputs.devices
        results.examine_pending()
    if results.record() and not examines_first(operator):
        late = Description(BEFORE)
        for index, value in [*enumerate(args), *((operator.indices.get(name, -1), value)
                                                 for name, value in kwargs.items())]:
            # An input that the operator has written through another argument is no longer an input.
            if (0 <= index < len(operator.arguments) and operator.arguments[index] == READ
                    and not (operator.written and tensors.storage_of(value) in results.storages)):
                late.add(index, value, READ, True)
        late.record()
    tracer.end(False)


def note_unrecorded(operator: Operator, result: Any) -> None:
    if operator.name == "aten.lift_fresh":  # from torch.tensor(), perhaps at a reused address
        tensors.unwritten.pop(tensors.storage_of(result), None)


def record_unseen(name: str, reason: int) -> None:
    """Leaves a mark in the trace, so that no answer claims that everything was examined."""
    handle = tracer.define_operator(name.encode(), tracer.parameter("results").encode())
    if handle and tracer.begin(handle, 0, 0, 0) >= 0:
        tracer.record_tensors(tensors.unseen_result(reason), AFTER)
        tracer.end(False)


def give_up(operator: Operator | None, error: Exception, said: list[bool] = []) -> None:
    """No failure of flyrec's may reach the program."""
    name = operator.name if operator else "an operator"
    tracer.end(False)
    record_unseen(name, tracer.FAILED)
    if not said:
        said.append(True)
        say(f"cannot examine {name}: {error!r}")


def note_compiler() -> None:
    record_unseen("torch.compile", tracer.COMPILED)


def keep_from_compiler(function: Any) -> None:
    """Between the graphs of a compiled function, Dynamo would compile any frame that it meets."""
    frames = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)
    if frames and hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def observe_new_threads() -> None:
    start = getattr(threading.Thread, "_bootstrap_inner")

    @functools.wraps(start)
    def start_observed(thread: threading.Thread) -> None:
        _python_dispatch._push_mode(Observer())
        try:
            start(thread)
        finally:
            _python_dispatch._pop_mode()

    setattr(threading.Thread, "_bootstrap_inner", start_observed)


def unobserved(function: Any) -> Any:
    """For what gives a new tensor its class. It fails once a mode has seen that tensor."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not isinstance(_python_dispatch._get_current_dispatch_mode(), Observer):
            return function(*args, **kwargs)
        with _python_dispatch._pop_mode_temporarily():
            tensor = function(*args, **kwargs)
        if function.__name__ == "__new__" and not (args[1:] and isinstance(args[1], torch.Tensor)):
            tensors.note_constructed(tensor, args[1:])
        return tensor

    return call


def attach() -> None:
    setattr(torch.Tensor, "__new__", staticmethod(unobserved(torch.Tensor.__new__)))
    if not current_node:
        setattr(torch.Tensor, "as_subclass", unobserved(torch.Tensor.as_subclass))
    keep_from_compiler(Observer.__torch_dispatch__)
    _python_dispatch._push_mode(Observer())
    observe_new_threads()
    if threading.current_thread() is not threading.main_thread():
        record_unseen("the main thread", tracer.FAILED)
        say("PyTorch was imported by another thread, so the main thread's operators are not seen")
