import ctypes
import gc
import importlib
import importlib.machinery
import importlib.metadata
import importlib.resources
import importlib.util
import inspect
import json
import marshal
import os
import pickle
import pkgutil
import runpy
import sys
import threading
import weakref
import zipfile
from pathlib import Path

from cases import DATA, HERE


def same_attributes():
    import plugins.one

    for module in (plugins, plugins.one, sys.modules["__main__"]):
        print([name for name in vars(module) if name.startswith("__")], module.__file__, module.__package__)
    spec = plugins.__spec__
    print(spec.origin, spec.submodule_search_locations, spec.cached, spec.has_location, spec.parent)
    print(type(spec.loader), spec.loader.get_source("plugins"))
    print(pickle.loads(pickle.dumps(spec.loader)) == spec.loader, sys.path[0])


def same_discovery():
    print([(info.name, info.ispkg) for info in pkgutil.iter_modules([f"{HERE}/plugins"])])
    print(importlib.resources.files("plugins").joinpath("one.py").read_text(), pkgutil.get_data("plugins", "one.py"))
    print([(point.name, point.load()) for point in importlib.metadata.entry_points(group="sample.plugins")])
    print(importlib.util.find_spec("plugins.absent"), importlib.util.find_spec("absent"))


def same_running_and_reloading():
    import plugins.one

    plugins.one.NAME = "changed"
    print(importlib.reload(plugins.one).NAME, runpy.run_module("plugins.one")["NAME"])
    print(runpy.run_path(f"{HERE}/plugins/one.py")["NAME"], inspect.getsource(same_discovery).splitlines()[0])
    print(inspect.getsource(json.dumps).splitlines()[0], importlib.import_module("caf\xe9").NAME)


def same_with_real_directories():
    os.makedirs("more/spread")
    Path("more/spread/outer.py").write_text("NAME = 'real portion'")
    Path("more/colorsys.py").write_text("NAME = 'shadow'")
    with zipfile.ZipFile("packed.zip", "w") as archive:
        archive.writestr("packed.py", "NAME = 'zipped'")
    sys.path[:0] = ["more", "packed.zip"]
    sys.path.append(f"{HERE}/plugins/")
    print(
        [importlib.import_module(name).NAME for name in ("spread.outer", "spread.inner", "colorsys", "packed", "one")]
    )


def same_with_a_finder_before_the_path_finder():
    class Finder:
        @staticmethod
        def find_spec(name, path=None, target=None):
            print("asked for", name)

    sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), Finder)
    print(importlib.import_module("plugins.one").NAME)


def same_with_a_path_hook():
    class Shouting(importlib.machinery.SourceFileLoader):
        def get_code(self, name):
            return compile(self.get_data(self.path).upper(), self.path, "exec")

    sys.path_hooks.insert(0, importlib.machinery.FileFinder.path_hook((Shouting, [".py"])))
    sys.path_importer_cache.clear()
    print(importlib.import_module("plugins.one").NAME)


def same_with_a_patched_loader():
    stock = importlib.machinery.SourceFileLoader.exec_module

    def announce(loader, module):
        print("running", module.__name__)
        stock(loader, module)

    importlib.machinery.SourceFileLoader.exec_module = announce
    importlib.import_module("plugins.one")


def same_traceback_through_an_import():
    try:
        import plugins.failing  # noqa: F401
    finally:
        print("plugins.failing" in sys.modules)


def same_missing_module():
    import plugins.no_such_module_exists_anywhere  # noqa: F401


def same_warning_location():
    import plugins.warning  # noqa: F401


def same_regular_expressions():
    for pattern in importlib.import_module("plugins.patterns").PATTERNS:
        sample = "ab É\n12" if isinstance(pattern.pattern, str) else b"ab \xc9\n12"
        print(pattern, pattern.flags, pattern.groups, dict(pattern.groupindex), pattern.findall(sample))
        print([match.lastgroup for match in pattern.finditer(sample)], pickle.loads(pickle.dumps(pattern)) == pattern)


def only_compiles_constant_patterns_at_build_time():
    parser, parsed = importlib.import_module("re._parser"), []
    parse = parser.parse
    parser.parse = lambda text, *rest: parsed.append(text) or parse(text, *rest)
    importlib.import_module("plugins.patterns")
    assert parsed == ["[[a]", "changed", "("], parsed


def same_when_threads_import_at_once():
    seen = []
    threads = [threading.Thread(target=lambda: seen.append(__import__("plugins.slow").slow.READY)) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    print(seen)


def same_with_green_threads():
    sys.modules["_thread"].get_ident = lambda: 7
    print(importlib.import_module("plugins.one").NAME)


def same_garbage_collector():
    class Node:
        pass

    def garbage():
        node = Node()
        node.cycle = node
        return weakref.ref(node)

    early = garbage()
    importlib.import_module("fractions")
    gc.collect()
    print(gc.isenabled(), gc.get_threshold(), early())
    cycles = [garbage() for _ in range(100_000)]
    print(sum(cycle() is not None for cycle in cycles) < 20_000)
    gc.freeze()
    frozen = gc.get_freeze_count()
    importlib.import_module("plugins.one")
    print(gc.get_freeze_count() > frozen // 2)


def only_serves_views_of_the_executable():
    def mapped_file(view):
        assert view.readonly
        buffer = (ctypes.c_void_p * 16)()
        assert ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), buffer, 0) == 0
        for line in Path("/proc/self/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            if start <= buffer[0] < end:
                return line.split(maxsplit=5)[5]

    bytecode = json.__loader__.get_bytecode("json")
    assert marshal.loads(bytecode).co_filename == json.__file__
    noise = json.__loader__.get_buffer(f"{DATA}/large.noise")
    assert noise == Path(DATA, "large.noise").read_bytes()
    assert mapped_file(bytecode) == mapped_file(noise) == os.readlink("/proc/self/exe")
    assert json.__loader__.get_buffer(json.__file__) == Path(json.__file__).read_bytes()
    assert type(json.__loader__.get_data(json.__file__)) is bytes


def same_when_a_hook_changes_the_spec():
    def redirect(spec):
        spec.origin = f"{HERE}/plugins/spread/inner.py"
        spec.loader = importlib.machinery.SourceFileLoader(spec.name, spec.origin)

    def redirect_loader(spec):
        spec.loader.path = f"{HERE}/plugins/spread/inner.py"

    def redirect_to_other_suffix(spec):
        spec.origin = spec.loader.path = f"{HERE}/plugins/one.local"

    class Hook:
        def find_spec(self, name, path, target=None):
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in sys.meta_path[1:])))
            change(spec)
            return spec

    importlib.import_module("plugins")
    sys.meta_path.insert(0, Hook())
    for change in (redirect, redirect_loader, redirect_to_other_suffix, lambda spec: setattr(spec, "cached", "x")):  # noqa: B007
        module = importlib.import_module("plugins.one")
        print(module.NAME, module.__file__, module.__spec__.cached)
        del sys.modules["plugins.one"]
