"""The one table of modules whose imports read something unrepeatable that can be made up for.

An entry allows its module a counted number of such calls, and repairs what came of them in a resumed process. A module
without one, or in another version, only ends the image earlier. Where a program could copy a stale value before the
cut, reading that value ends the image too.
"""

import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any

    # The runtime sets these.
    import image
    import image_environment

Release = tuple[int, int]
PYTHON = "python"
ALL_PYTHONS = (PYTHON, (3, 11), (3, 15))
NUMPY = ("numpy", (1, 26), (2, 6))
# ncurses notes when it has listed its directories of terminals, and lists them again if that was over a second ago.
NCURSES_CLOCKS = 4


class Known:
    """`holds_for` is a distribution, and its first and last release. `prepare` is called once the module has run."""

    def __init__(
        self,
        holds_for: tuple[str, Release, Release],
        prepare: "Callable[[Any], None]" = lambda module: None,
        reads_environment: bool = False,
        **allowed: int,
    ) -> None:
        self.holds_for, self.prepare = holds_for, prepare
        self.reads_environment, self.allowed = reads_environment, allowed


def install() -> None:
    # The interpreter's start may have imported it.
    if "time" in sys.modules:
        prepare_time(sys.modules["time"])


def find(spec: "ModuleSpec") -> Known | None:
    known = TABLE.get(spec.name)
    if known is None:
        return None
    distribution, first, last = known.holds_for
    release = release_of(distribution, spec)
    return known if release and first <= release <= last else None


def release_of(distribution: str, spec: "ModuleSpec") -> Release | None:
    """`None` if the module is not that distribution's, as when the app has one of the same name."""
    origin = str(spec.origin)
    directory, is_in_package, _ = origin.partition(f"/{spec.name.partition('.')[0]}/")
    if distribution == PYTHON:
        is_standard = origin.startswith(f"{sys.prefix}/lib/python") and "-packages/" not in origin
        return sys.version_info[:2] if is_standard or origin in ("built-in", "frozen") else None
    if not is_in_package or not directory.endswith("-packages"):
        return None
    for name in posix.listdir(directory):
        project, _, version = name.removesuffix(".dist-info").partition("-")
        major, _, rest = version.partition(".")
        minor = rest.partition(".")[0]
        if project == distribution and name.endswith(".dist-info") and major.isdigit() and minor.isdigit():
            return int(major), int(minor)
    return None


class Guarded:
    """Stands in for an attribute of a class, whose value is right only after the cut."""

    def __init__(self, owner: type, name: str, cause: str) -> None:
        self.stock, self.cause = vars(owner)[name], cause
        self.owner, self.name = owner, name
        image.replace(owner, name, self)

    def __get__(self, instance: object, kind: type) -> object:
        image.refuse(self.cause)
        return getattr(kind if instance is None else instance, self.name)

    def __set__(self, instance: object, value: object) -> None:
        image.refuse(self.cause)
        setattr(instance, self.name, value)


def guard_function(module: "Any", name: str, cause: str) -> None:
    stock = getattr(module, name)

    def guarded(*arguments: object, **options: object) -> object:
        image.refuse(cause)
        return stock(*arguments, **options)

    image.replace(module, name, guarded)


def prepare_time(time: "Any") -> None:
    image.watch_clocks(time)
    stock = time.tzset
    image.replace(time, "tzset", lambda: image.call_allowing({"year": 1}, stock))


class Generators:
    """The generators of `random` that the system has seeded. Each is seeded again, unless it has been used."""

    def __init__(self, random: "Any") -> None:
        self.stock_seed, self.state_of = random.Random.seed, random._random.Random.getstate
        self.unused: dict[int, tuple[Any, object]] = {}
        self.watch(random._inst)
        image.watches.append(self.check)
        image.repairs.append(self.repair)

    def watch(self, generator: "Any") -> None:
        self.unused[id(generator)] = generator, self.state_of(generator)

    def check(self) -> str | None:
        is_used = any(self.state_of(generator) != state for generator, state in self.unused.values())
        return "draws from `random`" if is_used else None

    def repair(self) -> None:
        for generator, _ in self.unused.values():
            self.stock_seed(generator)
        self.unused.clear()

    def seed(self, generator: "Any", a: object = None, version: int = 2) -> None:
        if image.is_recording:
            image.check_watches()
            self.unused.pop(id(generator), None)
        image.call_allowing({"random": int(a is None)}, self.stock_seed, generator, a, version)
        if image.is_recording and a is None:
            self.watch(generator)


generators: list[Generators] = []


def prepare_random(random: "Any") -> None:
    generators.append(watched := Generators(random))
    image.before_saving.append(generators.clear)
    image.replace(random.Random, "seed", lambda self, a=None, version=2: watched.seed(self, a, version))
    image.replace(random, "seed", lambda a=None, version=2: watched.seed(random._inst, a, version))
    Guarded(random.Random, "getstate", "reads the state of `random`")
    guard_function(random, "getstate", "reads the state of `random`")


def prepare_rich_style(style: "Any") -> None:
    """It starts the ids of its links at a random number."""
    random = sys.modules.get("random")
    if not (random and generators and generators[-1].check()):
        return
    watched = generators[-1]
    twin = random._random.Random(0)
    twin.setstate(watched.unused[id(random._inst)][1])
    count = type(style._id_generator)
    first = repr(count(twin.getrandbits(24)))
    # If anything else has drawn, the watch ends the recording.
    if first == repr(style._id_generator) and twin.getstate() == watched.state_of(random._inst):
        watched.watch(random._inst)
        image.watches.append(lambda: "makes a link" if repr(style._id_generator) != first else None)
        image.repairs.append(lambda: setattr(style, "_id_generator", count(int.from_bytes(posix.urandom(3)))))


def prepare_numpy_random(mtrand: "Any") -> None:
    def state() -> object:
        words = mtrand._rand._bit_generator.state["state"]
        return words["pos"], words["key"].tobytes()

    first = state()
    image.watches.append(lambda: "draws from `numpy.random`" if state() != first else None)
    for name in ("get_state", "get_bit_generator"):
        guard_function(mtrand, name, "reads the state of `numpy.random`")
    image.repairs.append(mtrand._rand.seed)


def prepare_logging(logging: "Any") -> None:
    now = logging.time.time_ns if isinstance(logging._startTime, int) else logging.time.time
    image.repairs.append(lambda: setattr(logging, "_startTime", now()))


def prepare_threading(threading: "Any") -> None:
    Guarded(threading.Thread, "native_id", "reads a thread's id")
    image.repairs.append(threading._main_thread._set_native_id)


def prepare_multiprocessing(process: "Any") -> None:
    def repair() -> None:
        process._current_process._config["authkey"] = process.AuthenticationString(posix.urandom(32))
        try:
            process.ORIGINAL_DIR = posix.getcwd()
        except OSError:
            process.ORIGINAL_DIR = None

    Guarded(process.BaseProcess, "authkey", "uses the key of `multiprocessing`")
    image.repairs.append(repair)


def prepare_heap(heap: "Any") -> None:
    image.repairs.append(lambda: setattr(heap.BufferWrapper._heap, "_lastpid", posix.getpid()))


def prepare_curses(curses: "Any") -> None:
    stock = curses.setupterm

    def setupterm(*arguments: object, **options: object) -> object:
        return image.call_allowing({"clock": NCURSES_CLOCKS}, lambda: stock(*arguments, **options))

    image.replace(curses, "setupterm", setupterm)


def prepare_line_editor(readline: "Any") -> None:
    def repair() -> None:
        wrapper.f_in, wrapper.f_out = posix.dup(0), posix.dup(1)

    wrapper = readline._wrapper
    posix.close(wrapper.f_in)
    posix.close(wrapper.f_out)
    for name in ("f_in", "f_out"):
        Guarded(type(wrapper), name, "uses the line editor")
    image.repairs.append(repair)


def prepare_wsgiref(handlers: "Any") -> None:
    copy = handlers.BaseHandler.os_environ
    Guarded(handlers.BaseHandler, "os_environ", "reads the whole environment")
    changes = len(image_environment.environment.changes)

    def repair() -> None:
        # What the program has set since was not part of the copy.
        image_environment.environment.rebuild(changes)
        copy.update(handlers.read_environ())
        image_environment.environment.rebuild()

    image.repairs.append(repair)


def prepare_dateutil(parser: "Any") -> None:
    def repair() -> None:
        info._year = parser.time.localtime().tm_year
        info._century = info._year // 100 * 100

    info = parser.DEFAULTPARSER.info
    Guarded(parser.parserinfo, "convertyear", "uses this year's number")
    image.repairs.append(repair)


def prepare_pydantic(core: "Any") -> None:
    """Its first validator seeds the hashes of all its tables. That seed repeats, as Python's own does."""
    image.call_allowing({"random": 1}, core.SchemaValidator, {"type": "any"})


TABLE = {
    # It finds this year's time zones.
    "time": Known(ALL_PYTHONS, prepare_time, year=1),
    # It seeds its generator.
    "random": Known(ALL_PYTHONS, prepare_random, random=1),
    # It notes when it was imported.
    "logging": Known(ALL_PYTHONS, prepare_logging, clock=1),
    # It notes the main thread's id.
    "threading": Known(ALL_PYTHONS, prepare_threading, own_id=1),
    # It draws a key, and notes the working directory.
    "multiprocessing.process": Known(ALL_PYTHONS, prepare_multiprocessing, random=1, directory=1),
    # It notes the process's id, to recognise a fork.
    "multiprocessing.heap": Known(ALL_PYTHONS, prepare_heap, own_id=1),
    # libffi makes a check value of the time, and asks whether it may map memory that is writable and executable.
    # Where that has changed, the kernel refuses to restore the mapping.
    "_ctypes": Known(ALL_PYTHONS, clock=1, own_proc=2),
    # These two have ncurses look a terminal up.
    "readline": Known(ALL_PYTHONS, clock=NCURSES_CLOCKS),
    "_curses": Known(ALL_PYTHONS, prepare_curses),
    # It copies the descriptors of standard input and output.
    "_pyrepl.readline": Known((PYTHON, (3, 13), (3, 15)), prepare_line_editor, stream_copies=2),
    # It resolves `sys.executable`, which gives the bundle's path. Each path has images of its own.
    "sysconfig": Known(ALL_PYTHONS, own_proc=8),
    # It copies the environment.
    "wsgiref.handlers": Known(ALL_PYTHONS, prepare_wsgiref, reads_environment=True),
    # OpenBLAS starts its pool of threads, and libgfortran chooses which streams to buffer.
    "numpy._core._multiarray_umath": Known(NUMPY, threads=1024, stream_lengths=3),
    "numpy.core._multiarray_umath": Known(NUMPY, threads=1024, stream_lengths=3),
    # It seeds its generator.
    "numpy.random.mtrand": Known(NUMPY, prepare_numpy_random, random=1),
    # It notes the year, for dates that have only two of its digits.
    "dateutil.parser._parser": Known(("python_dateutil", (2, 8), (4, 0)), prepare_dateutil, clock=1),
    # It draws the first id for its links.
    "rich.style": Known(("rich", (13, 0), (15, 0)), prepare_rich_style),
    # It seeds its hashes. Rust's standard library notes the thread's id, which this never uses.
    "pydantic_core._pydantic_core": Known(("pydantic_core", (2, 14), (2, 50)), prepare_pydantic, own_id=1),
}
