"""Shortens CPython's finalisation, for `fast-exit`.

CPython still takes each step itself: joining threads, `atexit`, stopping daemon threads, flushing, `Py_AtExit`. Where
it would first collect garbage, this runs the pending finalisers. If that leaves CPython nothing more to run, the
process ends there. Otherwise every object is pinned, so that what follows finds nothing to collect or free. In any
doubt this does nothing, and the whole teardown takes place.
"""

import _io
import _thread
import atexit
import builtins
import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, TextIO

    # The runtime sets these.
    def survey(objects: list[object]) -> list[list[object]]:
        """Those that have a finaliser to run, the weak references that have a callback, and those callbacks."""

    def groups(objects: Sequence[object], walls: Sequence[object], stop_at_classes: bool) -> list[int]:
        """A number for each object, higher than that of any it reaches and that does not reach it in turn.

        Objects that reach each other share one. Otherwise, later objects get higher numbers where they can.
        """

    def held_from_outside(objects: list[object]) -> list[object]:
        """Those of the objects to which something refers that is not among them, such as the stack of a thread."""

    def finalise(target: object) -> None:
        """Runs the object's finaliser, unless it has run."""

    def pin(target: object) -> None:
        """Keeps the object alive for good."""

    def make_young(target: object) -> None:
        """Moves the object to the youngest generation, also out of the frozen one."""

    def leave() -> None:
        """Ends the process, unless CPython still has something to run."""


# Finalisers can make objects that have finalisers, and so on without end.
MOST_ROUNDS = 8
# The weak reference callbacks written in C that only tidy the caches of `abc` and `threading.local`.
TIDYING_BUILTINS = frozenset(["_destroy", "_localdummy_destroyed", "clear_locals"])

Module, Builtin, Method, Generator = type(sys), type(len), type((lambda: None).__get__(sys)), type(_ for _ in ())
# `vars` would run the code of a module that loads itself on first use.
namespace_of = vars(Module)["__dict__"].__get__
set_aside: "dict[str, TextIO]" = {}
# Whether the frozen objects are known to have no finaliser, and no callback that matters.
is_frozen_inert = False
# CPython changes the exit status if it cannot flush standard output, and reports that to this hook.
unraisable_hook: "Any" = None
has_reported_error = False


def freeze(can_pick: bool) -> None:
    """Freezes all but the objects that the exit must attend to, so that it can pass over the frozen ones."""
    global is_frozen_inert
    gc.unfreeze()
    pending, references, callbacks = survey(gc.get_objects())
    pending += [it for it, callback in zip(references, callbacks, strict=True) if not only_tidies(callback)]
    gc.freeze()
    for target in pending:
        make_young(target)
    is_frozen_inert = can_pick


def thaw() -> None:
    global is_frozen_inert
    is_frozen_inert = False
    gc.unfreeze()


def install() -> None:
    atexit.register(id, AfterExitHandlers())


class AfterExitHandlers:
    """`atexit` lets go of its handlers' arguments once it has run them all. Daemon threads are stopped next."""

    def __del__(self) -> None:
        global unraisable_hook
        if has_other_threads():
            flush_while_threads_run()
        unraisable_hook = getattr(sys, "unraisablehook", None) or sys.__unraisablehook__
        sys.unraisablehook = note_error
        gc.callbacks.insert(0, before_collection)
        gc.enable()


def note_error(error: object) -> None:
    global has_reported_error
    has_reported_error = True
    unraisable_hook(error)


def has_other_threads() -> bool:
    return _thread._count() > 0


def flush_while_threads_run() -> None:
    """A daemon thread may be stopped while it holds a stream's lock. CPython aborts if it then flushes that."""
    for name in ("stdout", "stderr"):
        try:
            getattr(sys, name).flush()
        except Exception:
            # CPython tries again, and reports it.
            continue
        set_aside[name] = getattr(sys, name)
    vars(sys).update(dict.fromkeys(set_aside))


def before_collection(phase: str, _info: object) -> None:
    if phase != "start" or not sys.is_finalizing():
        return
    vars(sys).update(set_aside)
    set_aside.clear()
    sys.unraisablehook = unraisable_hook
    standard = standard_streams()
    # A failure to flush standard error changes the status too, but is reported nowhere.
    may_have_failed = has_reported_error or id(getattr(sys, "stderr", None)) not in map(id, standard)
    # Closing them frees only memory, and would need their locks.
    pin(standard)
    # To tell what a thread holds takes the whole heap.
    if not is_frozen_inert or has_other_threads():
        gc.unfreeze()
    try:
        is_finished = run_finalisers(standard)
    except MemoryError:
        is_finished = False
    if not is_finished:
        gc.unfreeze()
        return
    if flush(standard) and not may_have_failed:
        leave()
    pin((vars(sys).copy(), vars(builtins).copy(), sys.modules.copy()))
    # CPython empties the modules that it finds here.
    sys.modules.clear()
    gc.freeze()


def standard_streams() -> "list[Any]":
    """The streams that the interpreter started with, and the layers below them."""
    layers = [getattr(sys, name, None) for name in ("__stdout__", "__stderr__", "__stdin__")]
    for layer in layers:
        if type(layer).__module__ == "_io":
            layers += [below for below in gc.get_referents(layer) if isinstance(below, _io._IOBase)]
    return [layer for layer in layers if type(layer).__module__ == "_io"]


def run_finalisers(standard: "list[Any]") -> bool:
    """Returns false, having run none, if they must be left to CPython."""
    skipped = set(map(id, standard))
    for number in range(MOST_ROUNDS):
        heap = gc.get_objects()
        pending, _, callbacks = survey(heap)
        pending = [target for target in pending if id(target) not in skipped and not is_idle(target)]
        if number == 0 and not all(map(only_tidies, callbacks)):
            return False
        if not pending:
            break
        if number == 0 and has_other_threads() and may_wait_for_threads(pending, heap):
            return False
        pending = in_safe_order(pending)
        pin(heap)
        if number == 0:
            # As CPython does before it tears modules down.
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        # The next round sees only new objects.
        gc.freeze()
        for target in pending:
            finalise(target)
            flush(standard)
    return True


def flush(standard: "list[Any]") -> bool:
    """Writes what has been printed, before a finaliser closes a buffer that the streams share with its object.

    Returns whether all is written.
    """
    if has_other_threads():
        return False
    is_written = True
    for stream in standard:
        try:
            stream.flush()
        except ValueError:
            # It is closed or detached.
            continue
        except OSError:
            # CPython has reported the fault already, or will.
            is_written = False
    return is_written


def is_idle(target: "Any") -> bool:
    """Whether the finaliser is known to do nothing. Few are left then, which saves putting them in order."""
    kind = type(target)
    if kind.__module__ == "_io":
        try:
            return kind in (_io.BytesIO, _io.StringIO) or bool(target.closed)
        except ValueError:
            # It is detached.
            return True
    return kind is Generator and not target.gi_suspended


def is_standard(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in sys.stdlib_module_names


def only_tidies(callback: "Any") -> bool:
    """Whether a weak reference's callback can be left out. `weakref.finalize` has had its turn in `atexit`."""
    kind = type(callback)
    if kind is Builtin:
        return callback.__name__ in TIDYING_BUILTINS
    if kind is Method:
        return only_sets_flag(callback.__func__, type(callback.__self__))
    module = callback.__module__ if kind is type(install) else kind.__module__
    return module != "functools" and (module == "_frozen_importlib" or is_standard(module))


def set_flag(owner: "Any", _reference: object) -> None:
    owner.flag = True


def only_sets_flag(function: "Any", owner: type) -> bool:
    """Whether a method is `set_flag` but for its names, and no code of its class would see the assignment."""
    if type(function) is not type(set_flag):
        return False
    code, model = function.__code__, set_flag.__code__
    if code.co_argcount != model.co_argcount or code.co_code != model.co_code:
        return False
    members = [vars(base) for base in owner.__mro__[:-1]]
    return not any("__setattr__" in it or hasattr(it.get(code.co_names[0]), "__set__") for it in members)


def may_wait_for_threads(pending: list[object], heap: list[object]) -> bool:
    """Whether a finaliser could need something that a stopped thread holds.

    The standard library's finalisers use only their own objects, and a thread that is using one holds it by way of
    its stack. Generators and other code could wait for anything.
    """
    modules = {type(target).__module__ for target in pending}
    if "builtins" in modules or not all(map(is_standard, modules)):
        return True
    heap.append(pending)
    held = [holder for holder in held_from_outside(heap) if holder is not pending]
    standard_modules, other_modules = loaded_modules()
    of_held, *of_pending = groups([held, *pending], standard_modules + other_modules, True)
    return min(of_pending) < of_held


def loaded_modules() -> tuple[list[object], list[object]]:
    """The standard library's modules with their namespaces, and the others'."""
    standard: list[object] = [sys.modules]
    others: list[object] = []
    for name, module in sys.modules.copy().items():
        if issubclass(type(module), Module):
            (standard if is_standard(name) else others).extend([module, namespace_of(module)])
    return standard, others


def in_safe_order(pending: list[object]) -> list[object]:
    """Puts each object before those that it may use.

    What it reaches through its module's variables counts, but where two reach each other that way, what it holds
    itself counts first. The standard library's modules are left out, as they name nothing of the app's.
    """
    if len(pending) == 1:
        return pending
    last_first = sorted(pending, key=layer_of)[::-1]
    standard_modules, other_modules = loaded_modules()
    by_any_way = groups(last_first, standard_modules, False)
    by_data = groups(last_first, standard_modules + other_modules, True)
    places = sorted(range(len(pending)), key=lambda place: (by_any_way[place], by_data[place], place), reverse=True)
    return [last_first[place] for place in places]


def layer_of(target: object) -> int:
    """Where references leave the order open, code goes before streams, and wrappers before the files below them."""
    kind = type(target)
    if issubclass(kind, _io._RawIOBase):
        return 5
    if kind.__module__ == "_io":
        return 3 if kind is _io.TextIOWrapper else 4
    if issubclass(kind, _io._IOBase):
        return 2
    return 1 if kind.__module__ != "builtins" and is_standard(kind.__module__) else 0
