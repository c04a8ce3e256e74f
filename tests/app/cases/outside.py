"""Other programs and the kernel are given bundled paths."""

import ctypes
import errno
import fcntl
import os
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from cases import DATA, HERE, WORDS, outcome
from cases.children import output

NESTED = f"{DATA}/nested"
libc = ctypes.CDLL(None, use_errno=True)


def same_programs_with_neighbours():
    script = f"{HERE}/tools/with-neighbour"
    print(output(script), output("sh", script), output("./with-neighbour", cwd=f"{HERE}/tools"))
    print(output(f"{HERE}/tools/first-line", f"{HERE}/tools/../data/link/deep.txt"))
    os.environ["PATH"] = f"{HERE}/tools:{os.environ['PATH']}"
    print(output("with-neighbour"), output("with-neighbour | cat", shell=True), output("env", "with-neighbour"))
    print(output("/bin/sh", "-c", 'cat "$0"', WORDS), output(WORDS, "-c", 'cat "$0"', executable="/bin/sh"))


def same_names_and_modes_in_copies():
    os.mkdir("into")
    output("cp", WORDS, f"{HERE}/tools/first-line", "into/")
    output("cp", "-R", NESTED, "into")
    output("tar", "-cf", "archive", f"-C{DATA}", "link")
    print(sorted((str(path), path.stat().st_mode) for path in Path("into").rglob("*")), output("tar", "-tf", "archive"))


def same_shell_commands():
    for command in (
        f"cat {WORDS}",
        f"cat <'{WORDS}' \"{NESTED}\"/*.txt",
        f'echo "$(cat {NESTED}/d*)"; cd {NESTED} && echo *',
    ):
        print(output(command, shell=True), os.popen(command).read(), flush=True)
        os.system(command)


def same_variables():
    os.environ.update(LIST=f"/etc:{NESTED}:{HERE}/tools", ADDRESS=f"it's file://{WORDS}")
    command = 'IFS=:; for part in $LIST; do test -d "$part" && echo found; done; cat "${ADDRESS#*//}"'
    print(output(command, shell=True), flush=True)
    os.system(command)
    os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", command], os.environ), 0)
    print(os.environ["ADDRESS"].endswith(WORDS))


def same_working_directories():
    print(output("cat", "deep.txt", "../words.txt", cwd=NESTED), flush=True)
    actions = ctypes.create_string_buffer(80)
    assert libc.posix_spawn_file_actions_addchdir_np(actions, NESTED.encode()) == 0
    arguments = (ctypes.c_char_p * 3)(b"cat", b"deep.txt")
    print(libc.posix_spawn(None, b"/bin/cat", actions, None, arguments, None) or os.wait()[1])
    os.chdir(DATA)
    print(output("cat", "words.txt"), flush=True)
    os.system("cat words.txt")
    print(os.getcwd() == DATA, os.listdir("nested"))
    print(output("cat", os.path.relpath(WORDS, "/"), cwd="/"))


def same_rare_forms_of_exec():
    environment = (ctypes.c_char_p * 2)(f"FILE={WORDS}".encode())
    for start in (
        lambda: libc.execle(b"/bin/sh", b"sh", b"-c", b'cat "$0" "$FILE"', WORDS.encode(), None, environment),
        lambda: os.execve(os.open("/bin/cat", os.O_RDONLY), ["cat", WORDS], {}),
        lambda: os.execve(os.open(f"{HERE}/native/program", os.O_RDONLY), ["program"], {}),
    ):
        if os.fork() == 0:
            os._exit(start())
        print(os.wait()[1], flush=True)


def same_links():
    os.symlink(WORDS, "file")
    os.symlink(os.path.relpath(NESTED), "directory")
    print(Path("file").read_text(), os.listdir("directory"), output("cat", "file", "directory/deep.txt"))
    print(os.readlink("file") == WORDS, os.path.realpath("directory") == NESTED)


def same_watches():
    watcher = libc.inotify_init()
    opened = 0x20
    print([libc.inotify_add_watch(watcher, path.encode(), opened) for path in (NESTED, WORDS, f"{DATA}/absent")])


def try_lock():
    with open(WORDS) as file:
        print(outcome(fcntl.flock, file, fcntl.LOCK_EX | fcntl.LOCK_NB))


def same_locks():
    def others():
        return output(sys.executable, f"{HERE}/main.py", "outside.try_lock"), output(
            f"flock -n {shlex.quote(WORDS)} true; echo $?", shell=True
        )

    # It is a shared one, since other tests may lock the file at the same time.
    with open(WORDS, "rb", buffering=0) as file:
        print(file.read(2))
        fcntl.flock(file, fcntl.LOCK_SH)
        print(others(), file.read(2), os.get_inheritable(file.fileno()))


def only_a_path_to_nothing_is_left_alone():
    for text in (f"{DATA}/output.txt", f"/tmp/copy{WORDS}"):
        assert output("echo", text).strip() == text


def use_each_kind():
    for case in (same_programs_with_neighbours, same_shell_commands, same_variables):
        case()


def use_from_the_smallest_stack():
    threading.stack_size(32768 if sys.version_info < (3, 14) else 53248)
    threading.Thread(target=lambda: print(output("cat", WORDS), end="")).start()


def use_large_files():
    print(output("cksum", "large.text", "large.zeros", "large.noise", cwd=DATA), end="")


def survive_a_cleaner():
    script = f"{HERE}/tools/with-neighbour"
    placed = Path(output("echo", script).strip())
    for damage in (
        placed.unlink,
        lambda: placed.write_text("exit 1"),
        lambda: shutil.rmtree(placed.parent),
        lambda: shutil.rmtree(os.environ["XDG_CACHE_HOME"]),
    ):
        damage()
        print(output(script), end="")


def show_placed():
    print(output("echo", *(os.path.join(HERE, name) for name in sys.argv[2:])), end="")


def be_refused():
    """What can do without names and neighbours works. The rest fails."""
    print(output("cat", WORDS), output(f"{HERE}/native/program"), end="")
    with open(WORDS) as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        assert outcome(fcntl.flock, file, fcntl.LOCK_EX) == ("OSError", errno.ENOTSUP)
    for attempt in (
        lambda: output("cp", WORDS, "/dev/null"),
        lambda: output("grep", "-r", "a", WORDS, "/etc"),
        lambda: output("find", NESTED),
        lambda: output(f"{HERE}/tools/with-neighbour"),
        lambda: output(f"cat {WORDS}", shell=True),
        lambda: output("true", cwd=DATA),
        lambda: os.symlink(WORDS, "link"),
    ):
        assert outcome(attempt) == ("OSError", errno.ENOTSUP)


def read_by_system_call():
    """As Go's code does, which never calls libc."""
    opened = subprocess.run(["xargs", "-0", "cat"], input=WORDS, text=True, capture_output=True, check=True)
    print(opened.stdout, os.path.realpath(WORDS) == WORDS, __file__.startswith(sys.prefix))
    print(sys._getframe().f_code.co_filename == __file__, outcome(open, f"{DATA}/new", "w"))
