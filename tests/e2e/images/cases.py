"""Imports that read their surroundings. Each is recorded in one setting, and run in others beside stock CPython.

`early` is the body of a module. `late` runs once the arguments have been read. `cut` is part of what the recording must
say, and a case without one must get as far as the arguments. `hits` and `misses` are settings of `check.py`.
"""

from dataclasses import dataclass


@dataclass
class Case:
    early: str
    late: str = ""
    cut: str = "`__main__` reads `sys.argv`"
    hits: tuple = ()
    misses: tuple = ()
    # Each line of the output must differ between two runs, so stock CPython's is not compared.
    is_random: bool = False


LIBC = (
    "import ctypes, os\nlibc = ctypes.CDLL(None)\nlibc.getenv.restype = libc.secure_getenv.restype = ctypes.c_char_p\n"
)
STREAMS = ("to_file", "appending", "to_null", "from_file")

CASES = {
    "nothing": Case(
        "",
        "import os; print(sys.argv[1:], type(sys.argv) is list, type(os.environ._data), sorted(os.environ.items()))",
        hits=("other_value", "more_variables", "arguments", "elsewhere", "other_path", *STREAMS),
        misses=("time_zone", "terminal", "ignoring_interrupts", "unbuffered"),
    ),
    "arguments": Case(
        "from sys import argv\nVERBOSE = '--verbose' in argv",
        "print(VERBOSE, argv[1:], argv is sys.argv)",
        cut="`case_arguments` reads `sys.argv` (at app/case_arguments.py:2)",
        hits=("arguments",),
    ),
    "kept_arguments": Case(
        "import sys\nsys.argv[0] = 'renamed'\ndef show(arguments=sys.argv): print(arguments, sys.orig_argv[2:])",
        "show()",
        hits=("arguments", "other_name"),
    ),
    "program_name": Case(
        "import sys\nNAME = sys.argv[0]", "print(NAME == sys.argv[0])", hits=("arguments",), misses=("other_name",)
    ),
    "joined_arguments": Case(
        "import sys\nALL = ' '.join(['x'] + sys.argv).split()[2:]", "print(ALL)", cut="joined", hits=("arguments",)
    ),
    "original_arguments": Case(
        "import sys\nLAST = sys.orig_argv[2:]", "print(LAST)", cut="original_arguments", hits=("arguments",)
    ),
    "command_line": Case(
        "with open('/proc/self/cmdline') as file: VERBOSE = '--verbose' in file.read()",
        "print(VERBOSE)",
        cut="reads `/proc/self/cmdline`",
        hits=("arguments",),
    ),
    "variable": Case(
        "import os\nSEEN = os.environ.get('CASE_VALUE'), 'CASE_OTHER' in os.environ",
        "print(SEEN)",
        misses=("other_value", "more_variables"),
    ),
    "all_variables": Case(
        "import os\nSEEN = sorted(key for key in os.environ if key.startswith('CASE_'))",
        "print(SEEN)",
        cut="reads the whole environment",
        hits=("more_variables",),
    ),
    "native_variable": Case(
        LIBC + "import time\nSEEN = libc.getenv(b'CASE_VALUE'), libc.secure_getenv(b'CASE_OTHER'), time.localtime(0)",
        "print(SEEN)",
        misses=("other_value", "more_variables", "time_zone"),
    ),
    "changed_variables": Case(
        LIBC + "os.environ['CASE_SET'] = 'yes'\nos.unsetenv('CASE_VALUE')\nlibc.setenv(b'CASE_OTHER', b'default', 0)",
        "print(os.environ['CASE_VALUE'], list(os.environ)[-1], flush=True)\n"
        "os.system('echo $CASE_SET $CASE_VALUE $CASE_OTHER')",
        hits=("other_value",),
        misses=("more_variables",),
    ),
    "walked_variables": Case(
        LIBC + "entries = ctypes.POINTER(ctypes.c_char_p).in_dll(libc, 'environ')\nSEEN = []\n"
        "while entry := entries[len(SEEN)]: SEEN.append(entry)",
        "print(sorted(entry for entry in SEEN if entry.startswith(b'CASE_')))",
        cut="from native code",
        hits=("more_variables",),
    ),
    "files": Case(
        "import os\n"
        "with open('case.conf') as file: SEEN = file.read(), os.path.exists('case.local'), os.listdir('case.d')",
        "print(SEEN)",
        misses=("same_size_edit", "new_file", "longer_listing"),
    ),
    "open_file": Case(
        "SOURCE = open('/etc/passwd', 'rb', buffering=0)", "print(SOURCE.read(4))", cut="keeps `/etc/passwd` open"
    ),
    "written_file": Case(
        "with open('case.log', 'a') as log: log.write('once')",
        "import os; print(open('case.log').read()); os.remove('case.log')",
        cut="opens `case.log` for writing",
    ),
    "directory": Case("import os\nHERE = os.getcwd()", "print(HERE)", misses=("elsewhere",)),
    "terminal": Case(
        "import shutil, signal\nfrom sys import stdout\n"
        "SEEN = stdout.isatty(), stdout.line_buffering, shutil.get_terminal_size(), signal.getsignal(signal.SIGINT)",
        "print(SEEN)",
        hits=("to_file",),
        misses=("terminal", "ignoring_interrupts"),
    ),
    "kept_streams": Case(
        "from sys import stdin, stdout\nBUFFER = stdout.buffer\nstdout.reconfigure(encoding='utf-16')",
        "print(stdout.seekable(), stdin.seekable(), stdin.read(), stdout.name, stdout.mode, BUFFER is stdout.buffer)\n"
        "print(stdout.seekable() and stdout.tell())",
        hits=STREAMS,
    ),
    "wrapped_stream": Case(
        "import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'utf-8-sig', newline='\\r\\n')",
        "print(sys.stdout.seekable())",
        misses=("to_file", "appending"),
    ),
    "line_ends": Case("import sys\nsys.stdout.reconfigure(newline='\\r\\n')", "print()", misses=("to_file",)),
    "input": Case("import sys\nSEEN = sys.stdin.read()", "print(SEEN)", cut="`case_input`", hits=("from_file",)),
    "warning": Case("import warnings\nwarnings.warn('from the import')", "print('late', file=sys.stderr)"),
    "output": Case("print('banner', flush=True)\nprint('buffered')", "print('late')", cut="writes to standard output"),
    "buffered_output": Case("print('buffered')\nimport json", "print('late')", cut="writes to standard output"),
    "process_id": Case(
        "import os\nIDS = os.getpid(), os.getppid()", "print(IDS == (os.getpid(), os.getppid()))", cut="process's id"
    ),
    "thread_id": Case(
        "import threading\nID = threading.current_thread().native_id",
        "import os; print(ID == os.getpid())",
        cut="reads a thread's id",
    ),
    "signals": Case(
        "import os, signal, threading\ncaught = []\nsignal.signal(signal.SIGUSR1, lambda *_: caught.append(1))",
        "signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)\n"
        "print(caught, threading.main_thread().native_id == os.getpid(), signal.pthread_sigmask(signal.SIG_BLOCK, []))",
    ),
    "blocked_signal": Case(
        "import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])",
        "print(signal.pthread_sigmask(signal.SIG_BLOCK, []))",
        cut="leaves signals blocked",
    ),
    "thread": Case(
        "import queue, threading\nasked, told = queue.Queue(), queue.Queue()\n"
        "threading.Thread(target=lambda: told.put(asked.get() * 2), daemon=True).start()",
        "asked.put(21); print(told.get(timeout=30))",
        cut="`case_thread`",
    ),
    "child": Case("import os\nos.system('echo from the child')", cut="`case_child`"),
    "clock": Case("import time\nTHEN = time.monotonic()", "print(sys.argv and THEN > STARTED)", cut="reads the clock"),
    "kept_clock": Case(
        "import time\nclass Timer: now = time.perf_counter_ns\nTHEN = Timer().now()", "print(THEN > 0)", cut="the clock"
    ),
    "native_clock": Case(LIBC + "libc.clock_gettime(1, ctypes.create_string_buffer(16))", cut="reads the clock"),
    "locks": Case(
        "import gc, threading\nlock = threading.Lock()\nlock.acquire(timeout=5)\ngc.collect()",
        "print(lock.acquire(timeout=0.01))",
    ),
    "logging": Case(
        "import logging, time",
        "print(logging.makeLogRecord({}).relativeCreated < (time.monotonic() - STARTED) * 1000)",
    ),
    "time_zones": Case(
        "import os, time\nos.environ['TZ'] = 'XXX-3'\ntime.tzset()\nfrom time import tzset",
        "print(time.tzname, time.localtime(0).tm_hour, tzset)",
    ),
    "drawn": Case(
        "import random\nDRAWN = random.getrandbits(64)", "print(DRAWN)", cut="draws from `random`", is_random=True
    ),
    "copied_state": Case(
        "import random\nSTATE = random.getstate()", "print(hash(STATE[1]))", cut="state of `random`", is_random=True
    ),
    "tokens": Case("import uuid\nID = uuid.uuid4()", "print(ID)", cut="draws random numbers", is_random=True),
    "undrawn": Case(
        "import multiprocessing, random, ssl\nfrom random import seed\nseed()\nOWN = random.Random()",
        "print(random.random(), OWN.random(), ssl.RAND_bytes(8), multiprocessing.current_process().authkey, sep='\\n')",
        is_random=True,
    ),
    "seeded": Case(
        "import os, random\nrandom.seed(42)\nFIRST, FORKED = random.random(), []\n"
        "os.register_at_fork(after_in_child=lambda: FORKED.append(1))",
        "print(FIRST, random.random(), FORKED, random.seed.__self__ is random.random.__self__)",
    ),
    "socket_probe": Case(
        "import socket\nwith socket.socket() as probe: probe.bind(('127.0.0.1', 0))", "print(probe.fileno())"
    ),
    "users": Case("import os, pwd\nNAME = pwd.getpwuid(os.getuid()).pw_name", "print(NAME)"),
    "processors": Case("import os\nCPUS = os.sched_getaffinity(0)", "print(CPUS)", misses=("one_processor",)),
    "limit": Case(
        "import resource\nLIMIT = resource.getrlimit(resource.RLIMIT_NOFILE)", "print(LIMIT)", misses=("fewer_files",)
    ),
    "mask": Case("import os\nMASK = os.umask(0o77)", "print(MASK, os.umask(0))", cut="`case_mask`"),
    "web_environment": Case(
        "import os, wsgiref.handlers\nos.environ['CASE_SET'] = 'later'",
        "print(sorted(wsgiref.handlers.BaseHandler.os_environ.items()))",
        hits=("more_variables",),
    ),
    "shared_heap": Case(
        "import multiprocessing, multiprocessing.heap",
        "print(multiprocessing.Value('i', 7).value, multiprocessing.heap.BufferWrapper._heap._n_mallocs)",
    ),
    "line_editing": Case("import readline", "readline.add_history('one'); print(readline.get_history_item(1))"),
    "terminal_names": Case(
        "import curses\ncurses.setupterm('xterm')\nCOLOURS = curses.tigetnum('colors')",
        "print(COLOURS, curses.tigetstr('bold'), curses.setupterm)",
    ),
    "prompt": Case(
        "import os, sys\nif sys.version_info >= (3, 13): from _pyrepl.readline import _wrapper",
        "if sys.version_info >= (3, 13): os.write(_wrapper.f_out, b'%d %d' % (_wrapper.f_in, _wrapper.f_out))",
        hits=("to_file",),
    ),
    "paths": Case("import sysconfig, zoneinfo", "print(bool(sysconfig.get_path('stdlib')))"),
    "garbage": Case(
        "import gc, weakref\nclass Node: pass\nnode = Node(); node.itself = node; watched = weakref.ref(node)",
        "print(gc.get_freeze_count() > 1000, any(node is other for other in gc.get_objects()))\n"
        "del node; gc.collect(); print(watched())",
    ),
    "finaliser": Case(
        "import atexit\nclass Last:\n    def __del__(self, print=print): print('finalised')\n"
        "last = Last(); last.itself = last\natexit.register(print, 'at exit')"
    ),
    "failure": Case("import json", "json.loads('{')"),
    "process": Case(
        LIBC + "import resource, threading\nGROWING = [bytearray(b'x' * size) for size in (40 << 20, 1 << 20)]",
        """
for block in GROWING:
    block += b'y' * (100 << 20)
    print(block.count(b'x'), block.count(b'y'))
nested = []
for _ in range(100_000): nested = [nested]
try: repr(nested)
except RecursionError: print('deep')
attributes, address, size = ctypes.create_string_buffer(64), ctypes.c_void_p(), ctypes.c_size_t()
libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes)
libc.pthread_attr_getstack(attributes, ctypes.byref(address), ctypes.byref(size))
print(0 <= resource.getrlimit(resource.RLIMIT_STACK)[0] - size.value < 65536)
import sqlite3, subprocess
print(sqlite3.connect(':memory:').execute('select 1').fetchone(), sorted(os.listdir('/proc/self/fd')))
print(subprocess.check_output([sys.executable, '-c', 'print(2)']), libc.sched_getcpu() >= 0, flush=True)
if not (child := os.fork()): os._exit(3)
print(os.waitpid(child, 0)[1])
""",
    ),
}

# These need the packages that the table of known modules names, and urllib3.
PACKAGE_CASES = {
    "numpy": Case(
        "import numpy, numpy.random",
        "print(numpy.random.random(), (numpy.random.rand(600, 600) @ numpy.ones((600, 600))).sum(), sep='\\n')",
        is_random=True,
    ),
    "numpy_drawn": Case(
        "import numpy.random\nDRAWN = numpy.random.random()", "print(DRAWN)", cut="`numpy.random`", is_random=True
    ),
    "numpy_seeded": Case("import numpy.random\nnumpy.random.seed(1)", "print(numpy.random.random())", cut="numpy"),
    "rich": Case(
        "import random, rich.console, rich.style",
        "print(rich.style.Style(link='there').link_id, random.random(), sep='\\n')",
        is_random=True,
    ),
    "pydantic": Case(
        "import pydantic\nclass Point(pydantic.BaseModel):\n    x: int\n    tags: dict[str, int] = {}",
        'print(Point.model_validate_json(\'{"x": 1, "tags": {"b": 2, "a": 3}}\'))',
    ),
    "dateutil": Case("import dateutil.parser", "print(dateutil.parser.parse('1/2/03'))"),
    "dateutil_used": Case(
        "import dateutil.parser\nYEAR = dateutil.parser.DEFAULTPARSER.info.convertyear(3)", "print(YEAR)", cut="year"
    ),
    "urllib3": Case("import urllib3", "print(urllib3.util.connection.HAS_IPV6)"),
}
