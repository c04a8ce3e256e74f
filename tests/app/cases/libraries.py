import _ctypes
import ctypes
import os
import resource
import sys
import threading
from pathlib import Path

from cases import HERE, WORDS

NATIVE = f"{HERE}/native"


def load(name, mode=ctypes.DEFAULT_MODE):
    return ctypes.CDLL(f"{NATIVE}/{name}.so", mode)


def in_threads(*functions):
    results = [None] * len(functions)

    def run(index):
        results[index] = functions[index]()

    threads = [threading.Thread(target=run, args=(index,)) for index in range(len(functions))]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    return results


def text(function, *arguments):
    function.restype = ctypes.c_char_p
    return function(*arguments).decode()


def same_indirect_functions_and_zeroed_data():
    library = load("basic")
    print(library.chosen(), library.call_chosen(), library.sum_of_zeroed(), library.constructed())


def same_thread_local_storage():
    for model in ("global-dynamic", "local-dynamic", "initial-exec", "descriptor"):
        tick = load(f"tls-{model}").tick
        print(model, tick(), tick(), in_threads(tick, tick))


def same_exceptions():
    print(text(load("catcher").catch_it))


def same_constructors_that_load_and_start_threads():
    print(load("eager").results())


def same_cycle_without_sonames():
    print(load("cycle-a").ping(5), load("cycle-b").pong(5))


def same_symbol_versions():
    print(load("versioned-user").use_version())


def same_unloading():
    for _ in range(3):
        library = load("counter-0")
        print(library.count(), library.count(), load("../native/counter-0").count())
        _ctypes.dlclose(library._handle)
        _ctypes.dlclose(library._handle)
        print("counter-0" in Path("/proc/self/maps").read_text())


def same_many_libraries():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    load("wide")
    print(sum(load(f"counter-{number}").count() for number in range(600)), len(os.listdir("/proc/self/fd")))
    print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])


def same_concurrent_loading():
    opener = load("basic")
    paths = [f"{NATIVE}/counter-{number}.so".encode() for number in range(100)]
    opener.open_library.restype = ctypes.c_void_p
    handles = in_threads(*[lambda: [opener.open_library(path) for path in paths]] * 4)
    print(all(each == handles[0] for each in handles), len(set(handles[0])))


def same_fork_during_loading():
    opener = load("basic")
    # Looked up now, because `dlsym` would wait for the other thread.
    fork = opener.fork_quietly
    waiting, release = os.pipe(), os.pipe()
    os.environ.update(WAITING=str(waiting[1]), RELEASE=str(release[0]))
    thread = threading.Thread(target=opener.open_library, args=(f"{NATIVE}/blocking.so".encode(),))
    thread.start()
    os.read(waiting[0], 1)
    if fork() == 0:
        os._exit(load("counter-1").count())
    os.write(release[1], b"x")
    thread.join()
    print(os.waitstatus_to_exitcode(os.wait()[1]))


def same_names():
    library = load("basic")
    print(text(library.own_path), text(library.own_origin), f"{NATIVE}/basic.so" in Path("/proc/self/maps").read_text())


def same_errors():
    for name in ("absent", "undefined", "needs-absent", "not-elf"):
        try:
            load(name)
        except OSError as error:
            print(error)


def same_deep_binding():
    print(load("basic", os.RTLD_DEEPBIND).first_byte(WORDS.encode()))


def only_satisfies_a_need_for_libpython():
    assert load("needs-python").count() == 1


def is_run_in_place(address, path):
    """Whether the code at `address` is mapped from the bundle, or with `files = "disk"` from its own file."""
    origin = os.readlink("/proc/self/exe") if path.startswith("/__bundle__/") else path
    for line in Path("/proc/self/smaps").read_text().splitlines():
        start, _, end = line.split()[0].partition("-")
        if end and int(start, 16) <= address < int(end, 16):
            return line.split(maxsplit=5)[5] == origin
    raise LookupError(address)


def only_shares_the_runtimes_code():
    address = ctypes.cast(ctypes.CDLL(None).dlopen, ctypes.c_void_p).value
    is_shared = is_run_in_place(address, f"{sys.prefix}/.packager/libpyembed.so")
    assert is_shared == (os.environ.get("PYEMBED_LOADER") != "copy")


def only_maps_code_in_place():
    for name, function in [("basic", "constructed"), ("catcher", "catch_it"), ("cycle-a", "ping")]:
        address = ctypes.cast(getattr(load(name), function), ctypes.c_void_p).value
        assert is_run_in_place(address, f"{NATIVE}/{name}.so") == (os.environ.get("PYEMBED_LOADER") != "copy"), name
