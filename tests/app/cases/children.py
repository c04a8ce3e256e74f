import ctypes
import multiprocessing
import os
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from cases import DATA, HERE, WORDS, outcome


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def word_count(extra):
    return len(Path(WORDS).read_text().split()) + extra


def same_multiprocessing():
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.map(word_count, [0, 1]))


def same_ways_to_start_python():
    code = "import sys; print(sys.argv[1:])"
    os.symlink(sys.executable, "link")
    Path("script").write_text(f"#!{sys.executable}\n{code}\n")
    os.chmod("script", 0o755)
    print(output(sys.executable, "-c", code, WORDS, env={}), output("./link", "-c", code), output("./script", "a"))
    print(output(os.path.realpath(sys.executable), "-c", code), output(sys.executable, "-", input=code))
    print(output(f"{shlex.quote(sys.executable)} -c 'print(1)'", shell=True))
    print(output("sh", "-c", '"$@"', "-", sys.executable, f"{HERE}/main.py", "imports.same_discovery"))
    print(output(sys.executable, "-c", "import os; print(os.getcwd(), os.listdir())", cwd=f"{DATA}/nested"))


def same_interactive_prompt():
    done = subprocess.run([sys.executable, "-q", "-i"], input="6 * 7\nexit()\n", capture_output=True, text=True)
    print(done.stdout, done.stderr, done.returncode)


def same_virtual_environment():
    output(sys.executable, "-m", "venv", "--without-pip", "environment")
    print(output("environment/bin/python", "-c", "import os, sys; print(os.path.relpath(sys.prefix))"))


def same_restart():
    print("started with", sys.argv[2:], flush=True)
    if sys.argv[-1] != "again":
        os.execv(sys.executable, [sys.executable, *sys.argv, "again"])


def same_bundled_programs_and_arguments():
    print(output(f"{HERE}/tools/first-line", WORDS), output(f"{HERE}/native/program"))
    print(
        output("grep", f"--file={WORDS}", WORDS), outcome(output, WORDS), outcome(output, f"{HERE}/absent"), flush=True
    )
    os.waitpid(os.posix_spawn(f"{HERE}/tools/first-line", ["first-line", WORDS], {}), 0)
    os.environ["PATH"] = f"{HERE}/tools:{os.environ['PATH']}"
    os.waitpid(os.posix_spawnp("first-line", ["first-line", WORDS], {}), 0)
    os.waitpid(os.posix_spawnp("cat", ["cat"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, WORDS, os.O_RDONLY, 0)]), 0)
    print(len(os.listdir("/proc/self/fd")))


def same_when_the_child_closes_its_descriptors():
    """As `subprocess` has it do from 3.13 on, where CPython was built with glibc 2.34 or later."""
    libc, actions = ctypes.CDLL(None), ctypes.create_string_buffer(80)
    assert libc.posix_spawn_file_actions_addopen(actions, 0, b"/dev/null", os.O_RDONLY, 0) == 0
    assert libc.posix_spawn_file_actions_addclosefrom_np(actions, 3) == 0
    for program in (f"{HERE}/tools/first-line", f"{HERE}/native/program", "/bin/cat"):
        arguments = (ctypes.c_char_p * 3)(program.encode(), WORDS.encode())
        print(libc.posix_spawn(None, program.encode(), actions, None, arguments, None) or os.wait()[1], flush=True)
    print(libc.posix_spawn_file_actions_destroy(actions), len(os.listdir("/proc/self/fd")))


def same_from_the_smallest_stack():
    def work():
        print(output("cat", WORDS), output(f"{HERE}/tools/first-line", WORDS), output(sys.executable, "-c", "print(1)"))
        print(Path(WORDS).read_text(), len(Path("/proc/self/maps").read_text()) > 0, os.path.realpath(WORDS))
        print(ctypes.CDLL(f"{HERE}/native/counter-1.so").count())

    # Newer versions allow no less than 52 KiB.
    threading.stack_size(max(32768 if sys.version_info < (3, 14) else 53248, os.sysconf("SC_THREAD_STACK_MIN")))
    threading.Thread(target=work).start()


def same_memory_after_many_children():
    def mapped_kb():
        return int(Path("/proc/self/status").read_text().partition("VmSize:")[2].split()[0])

    def in_a_thread():
        thread = threading.Thread(target=output, args=["true", WORDS, *["argument"] * 20000])
        thread.start()
        thread.join()

    threading.stack_size(1 << 18)
    ctypes.CDLL(None).mallopt(-8, 1)  # One arena, since each takes 64 MB of addresses.
    in_a_thread()
    before = mapped_kb()
    for _ in range(20):
        in_a_thread()
        output("true", WORDS, *["argument"] * 20000)
    print(mapped_kb() - before < 4000)


def same_bad_variable():
    print(subprocess.run([sys.executable, "-c", ""], env={"PYTHONHASHSEED": "x"}, capture_output=True).returncode)


def only_ignores_a_forged_first_argument():
    done = subprocess.run([sys.executable, "process.same_status"], executable=sys.argv[0], capture_output=True)
    assert done.returncode == 3


def restart_without_end():
    sys.exit(subprocess.run([os.readlink("/proc/self/exe"), *sys.argv[1:]]).returncode)


def start_python():
    done = subprocess.run([sys.executable, "-c", "print('python ran')"])
    print(os.geteuid(), done.returncode)


def outlive_own_file():
    shutil.copy("/bin/false", "replacement")
    os.replace("replacement", sys.argv[0])
    import _bz2

    nested = "import _lzma, subprocess, sys; subprocess.run([sys.executable, '-c', 'print(2)'], check=True)"
    print(_bz2.__name__, output(sys.executable, "-c", "print(1)"), end="")
    os.unlink(sys.argv[0])
    print(output(sys.executable, "-c", nested), end="")


def use_extracted():
    nested = f"{DATA}/nested"
    print(output("find", nested, "-printf", "%f "), output("ls", cwd=nested), end="")
    print(output(f"cat '{nested}/deep.txt'", shell=True), end="")
    print(output("sh", "-c", 'cat "$PLACE"/*', env={"PLACE": nested}), end="", flush=True)
    os.system(f"cat {nested}/*")
