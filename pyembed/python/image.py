"""Chooses where a start-up image may be cut, and gives a resumed interpreter what belongs to its own process.

The recorder sees system calls. This watches what a program can learn without one: its arguments, its variables and
the state of its streams. It imports only what is always loaded, and at the cut it takes back all that it has changed.
"""

import _frozen_importlib
import _io
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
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
known_modules: "Any" = None
stock_load: "Callable[[ModuleSpec], object]" = vars(_frozen_importlib)["_load_unlocked"]
# While this is not zero, the interpreter is in no state to be cut.
unsafe_depth = 0
# For each import under way: the module, its entry among the known ones, and what its importer was still allowed.
importing: "list[tuple[str, Any, dict[str, int]]]" = []
# Each gives the reason why the recording must end, if there is one.
watches: "list[Callable[[], str | None]]" = []
repairs: "list[Callable[[], object]]" = []
# The owner, the name, and what was there and is there now.
replaced: "list[tuple[Any, str, object, object]]" = []


def install(arguments: list[str], table: "Any", fast_exit: bool) -> None:
    global known_modules, has_fast_exit
    known_modules, has_fast_exit = table, fast_exit
    sys.argv = Arguments.following(arguments)
    environment.install()
    streams.extend(Stream(number, text) for number, text in enumerate([sys.stdin, sys.stdout, sys.stderr]))
    replace(_frozen_importlib, "_load_unlocked", load_between_offers)
    table.install()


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


def check_watches() -> None:
    for watch in watches:
        if cause := watch():
            stop(cause)


def before_load(spec: "ModuleSpec") -> "Callable[[ModuleSpec], object]":
    global unsafe_depth
    offer()
    if is_recording:
        known = known_modules.find(spec)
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
    for stream in streams:
        stream.flush()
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
    for stream in streams:
        stream.flush()
    environment.settle()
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


def adopt(arguments: list[str], variables: dict[bytes, bytes]) -> None:
    global is_recording
    is_recording = False
    Arguments.complete_all(arguments)
    environment.complete(variables)
    for stream in streams:
        stream.reopen()
    for repair in repairs:
        repair()
    repairs.clear()
    streams.clear()


def locate() -> str:
    """The innermost line that is running and is not the standard library's."""
    frame: "Any" = sys._getframe()
    standard = f"{sys.prefix}/lib/python"
    while frame:
        path = frame.f_code.co_filename
        is_standard = path.startswith(standard) and "-packages/" not in path
        if not is_standard and not path.startswith("<") and "/.packager/" not in path:
            return f"{path.rpartition('-packages/')[2].removeprefix(sys.prefix + '/')}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


class Arguments(list[str]):
    """A list of arguments that lacks the user's. At the cut it gets them, and becomes a plain list."""

    __slots__ = ()
    # Each instance, and how many of its items come before `sys.argv[0]`.
    all: "list[tuple[list[str], int]]" = []
    # What `sys.argv` starts with in every process: the program and its fixed arguments.
    known: list[str] = []
    is_program_replaced = False

    @classmethod
    def following(cls, known: list[str]) -> list[str]:
        cls.known = known
        cls.all.append((arguments := cls(known), 0))
        return arguments

    @classmethod
    def complete_all(cls, arguments: list[str]) -> None:
        for target, start in cls.all:
            become_list(target)
            kept = start == 0 and cls.is_program_replaced
            target[start + kept :] = arguments[kept:]
        cls.all.clear()
        cls.known = arguments

    def is_program(self, index: object) -> bool:
        return is_recording and type(index) is int and index == 0 and self is Arguments.all[0][0]

    def __getitem__(self, index: "Any") -> "Any":
        if not Arguments.is_program(self, index):
            refuse("reads `sys.argv`")
        elif not Arguments.is_program_replaced:
            depend_on_program()
        return list.__getitem__(self, index)

    def __setitem__(self, index: "Any", value: "Any") -> None:
        if Arguments.is_program(self, index):
            Arguments.is_program_replaced = True
        else:
            refuse("changes `sys.argv`")
        list.__setitem__(self, index, value)

    def __bool__(self) -> bool:
        return True

    def __radd__(self, _other: object) -> "Any":
        refuse("reads `sys.argv`")
        return NotImplemented


def reading_arguments(name: str) -> "Callable[..., object]":
    def method(self: list[str], /, *arguments: object, **options: object) -> object:
        refuse("reads `sys.argv`")
        return getattr(list, name)(self, *arguments, **options)

    return method


NOT_ABOUT_ITEMS = {"__new__", "__init__", "__getattribute__", "__class_getitem__"}
for name, member in [*vars(list).items(), ("__reduce_ex__", object.__reduce_ex__)]:
    if callable(member) and name not in NOT_ABOUT_ITEMS and name not in vars(Arguments):
        setattr(Arguments, name, reading_arguments(name))
Arguments.__name__ = Arguments.__qualname__ = "list"


def original_arguments(start: list[str]) -> list[str]:
    """`sys.orig_argv`, given what comes before `sys.argv` in it."""
    if not is_recording:
        return start + Arguments.known
    Arguments.all.append((arguments := Arguments(start + Arguments.known), len(start)))
    return arguments


class Environment:
    """Stands in for `posix.environ`, which holds the values of `os.environ`, and asks for each as it is needed."""

    def __init__(self) -> None:
        self.values = posix.environ
        # What the program has done to it, in order. `None` is a deletion.
        self.changes: list[tuple[bytes, bytes | None]] = []
        self.deleted: set[bytes] = set()
        self.initial = self.values.copy()

    def install(self) -> None:
        self.put_in_place(self, instead_of=self.values)

    def put_in_place(self, new: object, instead_of: object) -> None:
        holders = [(posix, "environ")]
        holders += [(getattr(sys.modules.get("os"), name, None), "_data") for name in ("environ", "environb")]
        for holder, name in holders:
            if getattr(holder, name, None) is instead_of:
                setattr(holder, name, new)

    def settle(self) -> None:
        self.put_in_place(self.values, instead_of=self)

    def complete(self, variables: dict[bytes, bytes]) -> None:
        # CPython may have set a locale.
        self.initial = variables | self.initial
        self.rebuild()

    def rebuild(self, changes: int | None = None) -> None:
        """Gives it the values that it had after so many changes, or after all."""
        self.values.clear()
        self.values.update(self.initial)
        for name, value in self.changes[:changes]:
            if value is None:
                self.values.pop(name, None)
            else:
                self.values[name] = value

    def __getitem__(self, name: bytes) -> bytes:
        is_unknown = is_recording and name not in self.values and name not in self.deleted
        if is_unknown and type(name) is bytes and b"=" not in name and (value := given_variable(name)) is not None:
            return value
        return self.values[name]

    def __setitem__(self, name: bytes, value: bytes) -> None:
        self.changes.append((name, value))
        self.values[name] = value

    def __delitem__(self, name: bytes) -> None:
        self[name]
        self.changes.append((name, None))
        self.deleted.add(name)
        self.values.pop(name, None)

    def whole(self) -> dict[bytes, bytes]:
        if is_recording and importing and importing[-1][1] and importing[-1][1].reads_environment:
            return {}
        refuse("reads the whole environment")
        return self.values

    def __iter__(self) -> "Iterator[bytes]":
        return iter(self.whole())

    def __len__(self) -> int:
        return len(self.whole())

    def __repr__(self) -> str:
        return repr(self.whole())

    def __getattr__(self, name: str) -> object:
        return getattr(self.whole(), name)


class Stream:
    """A standard stream. Its layers remember whether it can seek, so they are opened again, in place."""

    def __init__(self, number: int, text: "Any") -> None:
        self.number, self.text, self.buffer = number, text, text.buffer
        self.raw = getattr(text.buffer, "raw", text.buffer)
        self.could_seek = self.raw.seekable()
        # Once the image depends on the stream's state, that needs no renewing.
        self.is_input = False
        replace(self.raw, "seekable", self.seekable)
        replace(text, "reconfigure", self.reconfigure)

    def depend(self) -> None:
        if is_recording:
            self.is_input = True
            depend_on_stream(self.number)

    def seekable(self) -> bool:
        self.depend()
        return _io.FileIO.seekable(self.raw) if is_recording else self.raw.seekable()

    def reconfigure(self, **options: "Any") -> None:
        # This is the one setting that cannot be read back.
        if "newline" in options:
            self.depend()
        _io.TextIOWrapper.reconfigure(self.text, **options)

    def flush(self) -> None:
        """Buffered output is an effect that has yet to happen."""
        for layer in (self.text, self.buffer):
            try:
                layer.flush()
            except ValueError:
                # It is closed or detached.
                continue

    def reopen(self) -> None:
        raw, buffer, text = self.raw, self.buffer, self.text
        if raw.closed:
            return
        name, mode = raw.name, raw.mode
        raw.__init__(self.number, mode, closefd=False)
        raw.name = name
        if self.is_input:
            return
        fresh = _io.FileIO(self.number, mode, closefd=False)
        if fresh.seekable() != self.could_seek:
            raw.seekable = fresh.seekable
        if buffer is not raw and buffer.raw is raw:
            size = raw._blksize
            if sys.version_info >= (3, 14):
                size = max(min(size, 8 << 20), _io.DEFAULT_BUFFER_SIZE)
            buffer.__init__(raw, size)
        if text.buffer is buffer:
            text.__init__(buffer, text.encoding, text.errors, "\n", text.line_buffering, text.write_through)


environment = Environment()
streams: list[Stream] = []
