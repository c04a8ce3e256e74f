"""Puts off running a module until a name that was imported from it is first used.

CPython 3.15 does that itself (PEP 810), and only asks which imports may wait. Before it, `__import__` is wrapped, and
each name is stored in its module's globals under a `LazyName`. A dictionary calls that key's `__eq__` whenever the
name is looked up, which imports the real object and leaves an ordinary entry behind. So no proxy reaches the program.

This imports only what the interpreter has loaded already.
"""

import _thread
import builtins
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType, FrameType
    from typing import Any

    Namespace = dict[str, Any]

# IMPORT_NAME, IMPORT_FROM, STORE_NAME and EXTENDED_ARG. The `opcode` module takes too long to import.
OPCODES = {11: (108, 109, 90, 144), 12: (108, 109, 90, 144), 13: (75, 74, 114, 71), 14: (73, 72, 116, 69)}
# A module that uses one of these may go through its globals, and would meet the placeholders.
INTROSPECTION = frozenset(["globals", "locals", "vars", "dir"])

bootstrap: "Any" = sys.modules["_frozen_importlib"]
stock_import = builtins.__import__
is_finalizing = sys.is_finalizing
this_thread = _thread.get_ident
# Held while a `LazyName` enters or leaves a namespace, and never during an import.
settling = _thread.RLock()

# Each exception, followed by a dot.
eager_prefixes: tuple[str, ...] = ("__future__.",)
# The packages on the way to an exception.
eager_parents: set[str] = set(sys.builtin_module_names)
existing_modules: set[str] = set()
# The modules that have a `LazyName` in their package.
announced: set[str] = set()
# The names that are still unresolved, by the `id` of their namespace.
waiting: dict[int, set[str]] = {}


def install(exceptions: str) -> None:
    global eager_prefixes
    for name in filter(None, exceptions.split(",")):
        eager_prefixes += (name + ".",)
        while name := name.rpartition(".")[0]:
            eager_parents.add(name)
    if sys.version_info >= (3, 15):
        sys.set_lazy_imports_filter(may_be_lazy)
        sys.set_lazy_imports("all")
    else:
        vars(builtins)["__import__"] = lazy_import


# Which imports may wait.


def is_eager(module: str) -> bool:
    return module in eager_parents or (module + ".").startswith(eager_prefixes)


def is_guarded(code: "CodeType", offset: int) -> bool:
    """Whether the instruction is in a `try` or `with` block."""
    # Each entry is four numbers, in groups of six bits. The first two are a start and a length, in instructions.
    numbers, number = [], 0
    for byte in code.co_exceptiontable:
        number = number << 6 | byte & 63
        if not byte & 64:
            numbers.append(number)
            number = 0
    return any(0 <= offset // 2 - numbers[entry] < numbers[entry + 1] for entry in range(0, len(numbers), 4))


def statement_may_wait(frame: "FrameType", target: str, names: "Sequence[str]") -> bool:
    """Whether the import that `frame` is at may wait, as far as its place and the exceptions go."""
    importer = frame.f_globals.get("__name__", "")
    if (
        getattr(sys.modules.get(importer), "__dict__", None) is not frame.f_globals
        or (importer + ".").startswith(eager_prefixes)
        or is_eager(target)
        or any(name == "*" or is_eager(f"{target}.{name}") for name in names)
        or not INTROSPECTION.isdisjoint(frame.f_code.co_names)
    ):
        return False
    # `try: import optional` asks whether all of it works, so what it imports in turn cannot wait either.
    import_name = frame.f_code.co_code[frame.f_lasti]
    outer: FrameType | None = frame
    while outer:
        code = outer.f_code
        is_importing = code.co_name == "<module>" and code.co_code[outer.f_lasti] == import_name
        if is_importing and code.co_exceptiontable and is_guarded(code, outer.f_lasti):
            return False
        outer = outer.f_back
    return True


def can_be_found(module: str) -> bool:
    """Whether the module exists and has not run. Its package is imported, since that says where to look."""
    package = module.rpartition(".")[0]
    if package and package not in sys.modules:
        stock_import(package)
    if module in sys.modules:
        return False
    if module not in existing_modules:
        path = getattr(sys.modules.get(package), "__path__", None)
        if (package and path is None) or bootstrap._find_spec(module, path) is None:
            return False
        existing_modules.add(module)
    return True


def may_be_lazy(importer: str, target: str, names: "Sequence[str] | None") -> bool:
    """The filter for PEP 810."""
    if (target in sys.modules and not names) or not statement_may_wait(sys._getframe(1), target, names or ()):
        return False
    if can_be_found(target):
        return True
    present = getattr(sys.modules.get(target), "__dict__", None)
    return bool(present and names and all(name in present or can_be_found(f"{target}.{name}") for name in names))


# How they wait before 3.15.


class Placeholder:
    """The value under a `LazyName`. Only code that goes through the values of a module's globals sees it."""

    def __init__(self, module: str, attribute: str | None) -> None:
        self.module, self.attribute = module, attribute

    def __repr__(self) -> str:
        return f"<lazy import of {self.module}{'.' + self.attribute if self.attribute else ''}>"

    def load(self) -> object:
        try:
            stock_import(self.module, None, None, (self.attribute,) if self.attribute else ())
        except AttributeError as error:
            # On its way out of `module.name`, it would be taken to mean that there is no such name.
            raise ImportError(f"the lazy import of {self.module!r} failed", name=self.module) from error
        module = sys.modules[self.module]
        if self.attribute is None:
            return module
        value = getattr(module, self.attribute, sys.modules.get(f"{self.module}.{self.attribute}", self))
        if value is self:
            raise ImportError(f"cannot import name {self.attribute!r} from {self.module!r}", name=self.module)
        return value


class LazyName(str):
    """A key in a module's globals that resolves its import when it is looked up."""

    namespace: "Namespace"
    placeholder: Placeholder
    value: object
    # The threads that are resolving it. To them the name is unbound, as it is during an ordinary import.
    resolving: set[int]
    # The thread whose `import` statement has yet to store the placeholder.
    storing: int | None = None
    is_loaded = False
    is_replaced = False

    def __hash__(self) -> int:
        # A look-up by this very object, as of a name from `dir`, never gets to `__eq__`.
        if not (self.is_loaded or self.storing or this_thread() in self.resolving or is_finalizing()):
            self.resolve(replace=False)
        return str.__hash__(self)

    def __eq__(self, other: object) -> bool:
        if str.__eq__(self, other) is not True or this_thread() in self.resolving:
            return False
        if self.storing:
            if self.storing != this_thread():
                return False
            self.storing = None
            return True
        try:
            if not self.is_replaced:
                self.resolve(replace=True)
            asker = sys._getframe().f_back
            # The two references are this key's and the call's.
            if sys.getrefcount(self.placeholder) > 2 and not (asker and asker.f_globals is self.namespace):
                self.update_copies()
        except BaseException as error:
            hide_own_frames(error)
            raise
        return True

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)

    def resolve(self, *, replace: bool) -> None:
        self.resolving.add(this_thread())
        try:
            # Once it is loaded, another thread may swap the placeholder for an empty one.
            placeholder = self.placeholder
            value = self.value if self.is_loaded else placeholder.load()
            # Other threads must find the name at every step.
            with settling:
                if not self.is_loaded:
                    self.value = self.namespace[self] = value
                    self.is_loaded = True
                    waiting[id(self.namespace)].discard(str(self))
                if replace and not self.is_replaced:
                    self.namespace[str(self)] = self.namespace.get(self, value)
                    self.namespace.pop(self, None)
                    self.is_replaced = True
        finally:
            self.resolving.discard(this_thread())

    def update_copies(self) -> None:
        """The look-up may be in a copy of the globals, such as `typing` makes to evaluate annotations."""
        placeholder, self.placeholder = self.placeholder, Placeholder("", None)
        for holder in stock_import("gc").get_referrers(placeholder):
            if isinstance(holder, dict):
                holder.update({key: self.value for key, value in list(holder.items()) if value is placeholder})


def bind(namespace: "Namespace", name: str, placeholder: Placeholder, *, by_statement: bool) -> None:
    key = LazyName(name)
    key.namespace, key.placeholder, key.resolving, key.storing = namespace, placeholder, set(), this_thread()
    with settling:
        waiting.setdefault(id(namespace), set()).add(name)
        namespace[key] = placeholder
    if not by_statement:
        key.storing = None


def is_waiting(namespace: "Namespace", name: str) -> bool:
    return name in waiting.get(id(namespace), ())


def is_bound(namespace: "Namespace", name: str) -> bool:
    return is_waiting(namespace, name) or name in namespace


def announce(module: str) -> bool:
    """Makes the module an attribute of its package, as importing it would. Fails if that has another use."""
    package, _, name = module.rpartition(".")
    namespace = getattr(sys.modules.get(package), "__dict__", None)
    if namespace is None or module in announced:
        return not package or module in announced
    with settling:
        if not is_bound(namespace, name):
            bind(namespace, name, Placeholder(module, None), by_statement=False)
            # Only now, since another thread that finds it here goes on to use the attribute.
            announced.add(module)
    return module in announced


def stored_names(frame: "FrameType", count: int) -> list[str]:
    """The names that the import statement at `frame` binds, or none if it is not a plain one."""
    import_name, import_from, store_name, extended_arg = OPCODES[sys.version_info[1]]
    code, names = frame.f_code.co_code, []
    if code[frame.f_lasti] != import_name:
        return []
    argument = 0
    for offset in range(frame.f_lasti + 2, len(code), 2):
        argument |= code[offset + 1]
        if code[offset] == store_name:
            names.append(frame.f_code.co_names[argument])
            if len(names) == count:
                return names
        elif code[offset] not in (import_from, extended_arg):
            break
        argument = argument << 8 if code[offset] == extended_arg else 0
    return []


class Attributes:
    """Stands in for the module from which a statement takes its names."""


def defer_import(frame: "FrameType", target: str) -> object:
    """What `import target` is to work with, or `None` if it cannot wait."""
    names = stored_names(frame, 1)
    if not names or not can_be_found(target):
        return None
    top, _, rest = target.partition(".")
    if rest:
        # With `as`, the statement goes on to fetch the module. Without, it binds only the package, which has run.
        return sys.modules.get(top) if announce(target) else None
    if is_bound(frame.f_globals, names[0]):
        return None
    placeholder = Placeholder(target, None)
    bind(frame.f_globals, names[0], placeholder, by_statement=True)
    return placeholder


def defer_from_import(frame: "FrameType", target: str, attributes: "Sequence[str]") -> object:
    """What `from target import attributes` is to work with, or `None` if it cannot wait."""
    namespace = frame.f_globals
    if can_be_found(target):
        source, deferred = None, attributes
    else:
        source = getattr(sys.modules.get(target), "__dict__", None)
        if type(source) is not dict:
            return None
        deferred = [name for name in attributes if is_waiting(source, name) or name not in source]
        is_running = source is not namespace and getattr(source.get("__spec__"), "_initializing", False)
        for name in deferred:
            submodule = f"{target}.{name}"
            if is_waiting(source, name):
                continue
            if "__getattr__" in source or not (can_be_found(submodule) or is_running):
                return None
            if source is not namespace and submodule in existing_modules:
                announce(submodule)
    names = stored_names(frame, len(attributes)) if deferred else []
    if not len(attributes) == len(set(attributes)) == len(set(names)) or (source is None and not announce(target)):
        return None
    if any(is_bound(namespace, name) for name in names):
        return None
    result = Attributes()
    for attribute in attributes:
        vars(result)[attribute] = Placeholder(target, attribute) if attribute in deferred else (source or {})[attribute]
    for name, attribute in zip(names, attributes, strict=True):
        if attribute in deferred:
            bind(namespace, name, vars(result)[attribute], by_statement=True)
    return result


def lazy_import(
    name: str,
    globals: "Namespace | None" = None,
    locals: "Namespace | None" = None,
    fromlist: "Sequence[str] | None" = (),
    level: int = 0,
) -> object:
    try:
        # Only a statement at the top level of a module passes these.
        if globals is locals and globals and (name not in sys.modules if fromlist is None else type(fromlist) is tuple):
            package = globals.get("__package__")
            target = bootstrap._resolve_name(name, package, level) if level and package else name
            frame = sys._getframe(1)
            if (package or not level) and statement_may_wait(frame, target, fromlist or ()):
                result = defer_from_import(frame, target, fromlist) if fromlist else defer_import(frame, target)
                if result is not None:
                    return result
        return stock_import(name, globals, locals, fromlist or (), level)
    except BaseException as error:
        hide_own_frames(error)
        raise


def hide_own_frames(error: BaseException) -> None:
    while error.__traceback__ and error.__traceback__.tb_frame.f_globals is globals():
        error.__traceback__ = error.__traceback__.tb_next
