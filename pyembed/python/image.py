"""Chooses where a start-up image may be cut, and has a resumed interpreter repaired.

The recorder sees system calls. The modules named `image_*` watch what a program can learn without one. They import
only what is always loaded, and at the cut all that they have changed is taken back.
"""

import _frozen_importlib
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any, NoReturn

    # The runtime sets these.
    def is_cut_here(modules: int) -> bool:
        """Offers the recorder a place to cut."""

    def stop(cause: str) -> NoReturn:
        """Ends the recording, at the last place that was offered. The cause is a sentence about the running module."""

    def enter(module: str) -> None:
        """Names the running module."""

    def allow(counts: dict[str, int]) -> dict[str, int]:
        """Sets how many unrepeatable calls of each kind may be made. Returns how many were left."""

    def given_variable(name: bytes) -> bytes | None:
        """A variable as the process was given it, on which the image then depends."""

    def depend_on_program() -> None:
        """Makes the image depend on `sys.argv[0]`."""

    def depend_on_stream(number: int) -> None:
        """Makes it depend on whether a standard stream can seek, and where that stands."""

    def watch_clocks(time: object) -> None:
        """Makes the recorder see what that module reads of the monotonic clock."""

    def may_tidy() -> bool:
        """Whether garbage may be collected at the cut."""

    def prepare_fast_exit(gc: object) -> None:
        """Freezes and surveys the heap, so that the exit need not touch it."""

    def save(adopt: Callable[[list[str], dict[bytes, bytes]], None]) -> None:
        """Returns in each process that resumes the image, having called `adopt` with its arguments and variables."""

    def become_list(target: list[str]) -> None:
        """Turns an instance of a subclass into a plain list."""

    def load_between_offers(spec: ModuleSpec) -> object:
        """Calls `before_load`, the function that it returns, and `after_load`."""


Module = type(sys)
# `vars` would run the code of a module that loads itself on first use.
namespace_of = vars(Module)["__dict__"].__get__
ABSENT = object()

is_recording = True
has_fast_exit = False
# Gives a module's entry among the known ones, if it has one.
find_known: "Callable[[ModuleSpec], Any]"
stock_load: "Callable[[ModuleSpec], object]" = vars(_frozen_importlib)["_load_unlocked"]
# While this is not zero, the interpreter is in no state to be cut.
unsafe_depth = 0
# For each import under way: the module, its entry among the known ones, and what its importer was still allowed.
importing: "list[tuple[str, Any, dict[str, int]]]" = []
# Each gives the reason why the recording must end, if there is one.
watches: "list[Callable[[], str | None]]" = []
before_saving: "list[Callable[[], object]]" = []
# These run in a resumed process, in order.
repairs: "list[Callable[[], object]]" = []
resumed_arguments: list[str] = []
resumed_variables: dict[bytes, bytes] = {}
# The owner, the name, and what was there and is there now.
replaced: "list[tuple[Any, str, object, object]]" = []


def install(find: "Callable[[ModuleSpec], Any]", fast_exit: bool) -> None:
    global find_known, has_fast_exit
    find_known, has_fast_exit = find, fast_exit
    replace(_frozen_importlib, "_load_unlocked", load_between_offers)


def replace(owner: "Any", name: str, new: object) -> None:
    """Sets an attribute until the cut. Whatever keeps a reference to the new value must be able to go on using it."""
    replaced.append((owner, name, vars(owner).get(name, ABSENT), new))
    setattr(owner, name, new)


def refuse(cause: str) -> None:
    """Called before something that no image can stand for. It returns only in a resumed process."""
    offer()
    if is_recording:
        stop(cause)


def call_allowing(counts: dict[str, int], function: "Callable[..., Any]", *arguments: object) -> "Any":
    if not is_recording:
        return function(*arguments)
    left = allow(counts)
    try:
        return function(*arguments)
    finally:
        allow(left)


def may_read_environment() -> bool:
    known = importing[-1][1] if importing else None
    return known is not None and bool(known.reads_environment)


def check_watches() -> None:
    for watch in watches:
        if cause := watch():
            stop(cause)


def before_load(spec: "ModuleSpec") -> "Callable[[ModuleSpec], object]":
    global unsafe_depth
    offer()
    if is_recording:
        known = find_known(spec)
        importing.append((spec.name, known, allow(known.allowed if known else {})))
        # Its repair is known only once it has run.
        unsafe_depth += known is not None
        enter(spec.name)
    return stock_load


def after_load(spec: "ModuleSpec", module: object) -> None:
    global unsafe_depth
    _, known, left = importing[-1]
    if known:
        try:
            if module is None:
                stop("fails to import")
            known.prepare(module)
        except Exception:
            stop("is not as its entry among the known modules expects")
        unsafe_depth -= 1
    if not unsafe_depth:
        check_watches()
    importing.pop()
    allow(left)
    enter(importing[-1][0] if importing else "__main__")
    offer()


def offer() -> None:
    """Offers to cut here. If this is the place, it returns in another process."""
    if not is_recording or unsafe_depth:
        return
    check_watches()
    if is_cut_here(len(sys.modules)):
        cut()


def cut() -> None:
    global unsafe_depth
    unsafe_depth += 1
    take_back()
    loaded = set(sys.modules)
    import gc

    # This leaves the next full collection, which would copy every page, as far off as it can be.
    if gc.isenabled() and may_tidy():
        gc.collect()
    check_watches()
    watches.clear()
    for step in before_saving:
        step()
    if has_fast_exit:
        prepare_fast_exit(gc)
    for name in set(sys.modules) - loaded:
        del sys.modules[name]
    save(adopt)


def take_back() -> None:
    """Puts back what has been replaced, in the modules that have imported it too."""
    originals = {}
    for owner, name, old, new in reversed(replaced):
        if vars(owner).get(name) is new:
            delattr(owner, name) if old is ABSENT else setattr(owner, name, old)
        if old is not ABSENT:
            originals[id(new)] = old
    for module in list(sys.modules.values()):
        if issubclass(type(module), Module):
            names = namespace_of(module)
            names.update({name: originals[id(value)] for name, value in names.items() if id(value) in originals})
    # What has been replaced, such as a stream, must be finalised when it otherwise would be.
    replaced.clear()


def adopt(arguments: list[str], variables: dict[bytes, bytes]) -> None:
    global is_recording, resumed_arguments, resumed_variables
    is_recording, resumed_arguments, resumed_variables = False, arguments, variables
    for repair in repairs:
        repair()
    repairs.clear()


def locate() -> str:
    """The innermost line that is running and is not the standard library's."""
    frame: Any = sys._getframe()
    standard = f"{sys.prefix}/lib/python"
    while frame:
        path = frame.f_code.co_filename
        is_standard = path.startswith(standard) and "-packages/" not in path
        if not is_standard and not path.startswith("<") and "/.packager/" not in path:
            return f"{path.rpartition('-packages/')[2].removeprefix(sys.prefix + '/')}:{frame.f_lineno}"
        frame = frame.f_back
    return ""
