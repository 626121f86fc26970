# SPDX-License-Identifier: MIT
"""Reports each of PyTorch's operators, through a dispatch mode that every thread is in."""
from __future__ import annotations

import functools
import sys
import threading
import weakref
from typing import Any, Tuple

import torch
import torch.library
from torch.utils import _python_dispatch

from . import say, tensors, tracer, unwritten
from .schemas import Operator
from .tensors import Description
from .tracer import AFTER, BEFORE, COVERS, NEW, READ, WRITTEN

# The key, in a node's metadata, of the operator that made the node.
TAG = "flyrec"
ENGINE_FILES = ("/torch/autograd/graph.py", "/torch/autograd/__init__.py")
# PyTorch's own frames between a caller and the mode, in older versions.
DISPATCH_FILE = "/torch/utils/_python_dispatch.py"
NAMED_ADVICE = "PyTorch refuses named tensors while its operators are examined; use --no-tensors"

# The handle and the site of a forward operator.
Tag = Tuple[Any, int]

operators: dict[int, Operator] = {}
libraries: list[Any] = []  # their kernels last as long as they do
current_node = getattr(torch._C, "_current_autograd_node", None)


def in_order(operator: Operator, args: Any, kwargs: Any) -> Any:
    """The values of the operator's arguments, with None for those that were not given.

    A string gets its default, which PyTorch omits, so that diff can name the argument.
    """
    values = [*args, *map(kwargs.get, operator.argument_names[len(args):])]
    for index, text in operator.default_texts.items():
        values[index] = text if values[index] is None else values[index]
    return values


def describe_results(operator: Operator, values: Any, result: Any,
                     inputs: Description) -> Description:
    results = Description(AFTER)
    roles = operator.result_roles
    returned = result if len(roles) > 1 and isinstance(result, tuple) else (result, )
    if operator.may_alias:
        given = set(map(tensors.storage_of, values)) - {-1}
        roles = [(index, flags & ~NEW if tensors.storage_of(value) in given else flags, examines)
                 for (index, flags, examines), value in zip(roles, returned)]
    written = operator.written_roles
    if inputs.undefined and operator.copies:
        written, roles = ([(index, flags and flags | inputs.undefined, examines)
                           for index, flags, examines in each] for each in (written, roles))
    elif inputs.undefined and operator.scatters:
        unwritten.note_scattered(operator.name, values, tensors.storage_of(values[0]))
    if operator.updates_first_only and inputs.is_usual and type(values[0]) in tensors.PLAIN:
        results.repeat_first(inputs)
    elif written:
        results.add_each(written, values)
    if roles:
        results.add_each(roles, returned)
    return results


def record_inputs_late(operator: Operator, values: Any) -> None:
    """An input that the operator has written through another argument is no longer as it was."""
    inputs = Description(BEFORE)
    written = {tensors.storage_of(value) for flags, value in zip(operator.arguments, values)
               if flags & WRITTEN} - {-1}
    for index, (flags, value) in enumerate(zip(operator.arguments, values)):
        if flags == READ and tensors.storage_of(value) not in written:
            inputs.add(index, value, READ, True)
    inputs.record()


def is_called_by_engine() -> bool:
    """Whether autograd has called the operator, and not a hook or the user's own backward()."""
    frame: Any = sys._getframe(2)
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


def nodes_of(tensor: Any) -> tuple[Any, ...]:
    """An operator that changes a view in place gives its base a node too."""
    base = tensor._base
    return (tensor.grad_fn, ) if base is None else (tensor.grad_fn, base.grad_fn)


def is_device(device: Any) -> bool:
    return getattr(device, "type", "cpu") not in ("cpu", "meta")


class Observer(_python_dispatch.TorchDispatchMode):  # type: ignore[misc]
    """One for each of Python's threads. Autograd's own threads borrow that of their caller."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        # Autograd gives a result its node only after the mode has returned it.
        self.untagged: tuple[Any, Tag] | None = None
        # Of the newest node that has one. The others only hand on what that node computed.
        self.running_tag: Tag | None = None

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch's way would import the compiler into every program. See keep_from_compiler()."""
        return False

    def note_running(self, tag: Tag, _gradients: Any) -> None:
        self.running_tag = tag

    def tag_nodes(self, reference: Any, tag: Tag) -> None:
        tensor = reference()
        if tensor is None:
            return
        if type(tensor) in tensors.PLAIN:
            nodes = nodes_of(tensor)
        else:
            with torch._C.DisableTorchFunction():
                nodes = nodes_of(tensor)
        for node in nodes:
            if node is not None and node.metadata.setdefault(TAG, tag) is tag and not current_node:
                node.register_prehook(functools.partial(self.note_running, tag))

    def await_node(self, operator: Operator, result: Any, site: int) -> None:
        while isinstance(result, (list, tuple)) and result:
            result = result[0]
        if isinstance(result, torch.Tensor):
            self.untagged = weakref.ref(result), (operator.handle, site)

    def forward_of_running_node(self) -> Tag:
        if current_node and (node := current_node()) is not None:
            self.running_tag = node.metadata.get(TAG, self.running_tag)
        if self.running_tag and is_called_by_engine():
            return self.running_tag
        self.running_tag = None
        return None, 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (),
                           kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if types and any(map(tensors.wraps_others, types)):
            if any(map(tensors.is_traced, types)):
                return function(*args, **kwargs)
            if all(hasattr(kind, "__tensor_flatten__") for kind in types):
                return NotImplemented  # the subclass goes first, and its own operators come here
        operator, site = operators.get(id(function)), -1
        try:
            if self.untagged:
                untagged, self.untagged = self.untagged, None
                self.tag_nodes(*untagged)
            if not operator:
                operator = operators[id(function)] = Operator(function)
                if kwargs.get("names"):
                    say(NAMED_ADVICE)
            if operator.is_recorded:
                values = (in_order(operator, args, kwargs) if kwargs or operator.default_texts
                          else args)
                inputs = Description(BEFORE)
                inputs.add_each(operator.input_roles, values)
                covers = inputs.devices or (kwargs and is_device(kwargs.get("device")))
                forward, forward_site = self.forward_of_running_node()
                site = tracer.begin(operator.handle, operator.traits | (COVERS if covers else 0),
                                    forward, forward_site)
                if site >= 0:
                    inputs.record()
        except Exception as error:
            give_up(operator, error)
            operator = None
        try:
            result = (operator.call if operator else function)(*args, **kwargs)
        except BaseException as error:
            tracer.end(True)
            if isinstance(error, RuntimeError) and "NYI: Named tensors" in str(error):
                say(NAMED_ADVICE)
            raise
        if not operator or operator.is_ignored:
            return result
        try:
            if site >= 0:
                finish(operator, values, result, inputs)
            elif operator.name == "aten.lift_fresh":  # torch.tensor(), perhaps at a reused address
                unwritten.storages.pop(tensors.storage_of(result), None)
            if torch.is_grad_enabled() and may_require_gradient(args):
                self.await_node(operator, result, site if site >= 0 else tracer.site())
        except Exception as error:
            give_up(operator, error)
        return result


def finish(operator: Operator, values: Any, result: Any, inputs: Description) -> None:
    results = describe_results(operator, values, result, inputs)
    if inputs.devices and not results.devices:
        # A copy to the host may still be on its way.
        results.devices = inputs.devices
        results.examine_pending()
    wants_inputs = results.record() or (operator.decides and tensors.has_seen_abnormal)
    if wants_inputs and not operator.examines_inputs_first:
        record_inputs_late(operator, values)
    tracer.end(False)


def record_unseen(name: str, reason: int) -> None:
    """Leaves a mark in the trace, so that no answer claims that everything was examined."""
    handle = tracer.define_operator(name, ["results"])
    if handle and tracer.begin(handle, 0, None, 0) >= 0:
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


def record_host_read(handle: Any, tensor: Any) -> None:
    try:
        with torch._C.DisableTorchFunction():
            if tensor.is_floating_point() and tracer.begin(handle, tracer.GIVES_HOST, None, 0) >= 0:
                inputs = Description(BEFORE)
                is_undefined = unwritten.flags_of(tensor, tensors.storage_of(tensor))
                inputs.add(0, tensor, READ, not is_undefined)
                inputs.record()
                tracer.end(False)
    except Exception as error:
        give_up(None, error)


def observe_host_reads(name: str) -> None:
    """For a method that hands a tensor's values to the program without any operator."""
    method = getattr(torch.Tensor, name)
    handle = tracer.define_operator("Tensor." + name, ["self"])

    @functools.wraps(method)
    def read(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (tensors.has_seen_abnormal and handle and type(self) in tensors.PLAIN
                and isinstance(_python_dispatch._get_current_dispatch_mode(), Observer)):
            # The copies that the method makes would count as tensors that nothing has masked.
            with _python_dispatch._pop_mode_temporarily():
                record_host_read(handle, self)
                return method(self, *args, **kwargs)
        return method(self, *args, **kwargs)

    keep_from_compiler(read)
    setattr(torch.Tensor, name, read)


def keep_formula(library: Any, name: str) -> None:
    """For a composite operator that takes a slower formula, with other roundings, under any mode.

    Its new kernel runs it outside the mode, and reports it as one operator.
    """
    function = getattr(torch.ops.aten, name).default
    composite = functools.partial(function._op_dk, torch._C.DispatchKey.CompositeImplicitAutograd)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        mode = _python_dispatch._get_current_dispatch_mode()
        if not isinstance(mode, Observer) or tensors.storage_of(args[0]) <= 0:
            return composite(*args, **kwargs)
        with _python_dispatch._pop_mode_temporarily():
            return mode.__torch_dispatch__(function, (), args, kwargs)

    keep_from_compiler(kernel)
    for key in "AutogradCPU", "AutogradCUDA":
        library.impl(name, kernel, key)


def shorten_old_dispatch() -> None:
    """Version 1.13 calls a mode through Python code that takes longer than most operators."""
    general = _python_dispatch._TorchDispatchStackMode.__torch_dispatch__
    depth, pop, push = (torch._C._len_torch_dispatch_stack, torch._C._pop_torch_dispatch_stack,
                        torch._C._push_on_torch_dispatch_stack)

    def dispatch(self: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if depth() != 1:
            return general(self, function, types, args, kwargs)
        mode = pop()
        try:
            return mode.__torch_dispatch__(function, types, args, kwargs)
        finally:
            push(mode)

    _python_dispatch._TorchDispatchStackMode.__torch_dispatch__ = dispatch


def attach() -> None:
    setattr(torch.Tensor, "__new__", staticmethod(unobserved(torch.Tensor.__new__)))
    if not current_node:
        setattr(torch.Tensor, "as_subclass", unobserved(torch.Tensor.as_subclass))
        shorten_old_dispatch()
    if tracer.TASKS & tracer.SCANS:
        for name in "tolist", "numpy", "__repr__":
            observe_host_reads(name)
    libraries.append(torch.library.Library("aten", "IMPL"))
    for name in "linalg_svdvals", "linalg_eigvalsh":
        keep_formula(libraries[0], name)
    keep_from_compiler(Observer.__torch_dispatch__)
    _python_dispatch._push_mode(Observer())
    observe_new_threads()
    if threading.current_thread() is not threading.main_thread():
        record_unseen("the main thread", tracer.FAILED)
        say("PyTorch was imported by another thread, so the main thread's operators are not seen")
