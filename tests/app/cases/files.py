import ctypes
import errno
import fcntl
import glob
import hashlib
import io
import mmap
import os
import random
import resource
import shutil
import signal
import sqlite3
import stat
import subprocess
import threading
import time
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import DATA, HERE, WORDS, outcome


def same_listings():
    print(sorted(os.listdir(os.fsencode(DATA))))
    print(sorted((entry.name, entry.is_dir(), entry.is_symlink()) for entry in os.scandir(os.fsencode(DATA))))
    print(sorted(glob.glob("**/d*.txt", root_dir=DATA, recursive=True)))
    print(sorted((os.path.relpath(top, DATA), len(names)) for top, _, names, _ in os.fwalk(DATA)))
    print(sorted(os.listdir(f"{HERE}/plugins")))


def same_errors_of_resolution():
    for tail in ("absent", "absent/x", "words.txt/", "words.txt/x", "words.txt/..", "nested", "x" * 300, "link/."):
        path = f"{DATA}/{tail}"
        print(outcome(lambda path=path: len(Path(path).read_bytes())), outcome(lambda path=path: os.stat(path) and 0))
    print(outcome(os.listdir, WORDS), outcome(os.readlink, WORDS), outcome(os.chdir, WORDS))
    print(outcome(os.open, WORDS, os.O_DIRECTORY), outcome(os.open, f"{DATA}/link", os.O_NOFOLLOW))
    print(outcome(os.unlink, f"{DATA}/absent"), outcome(os.mkdir, DATA), outcome(os.mkdir, f"{DATA}/a/b"))


def same_spellings():
    for path in (os.path.relpath(WORDS), f"/{WORDS}", f"/.{WORDS}", f"{DATA}/link/../words.txt"):
        print(os.path.samefile(path, WORDS))
    print(os.path.samefile(DATA + "/.." * 40 + "/dev/null", "/dev/null"))
    print(os.readlink(f"{DATA}/link"), os.path.realpath(f"{DATA}/link/deep.txt", strict=True))


def same_descriptors():
    with open(WORDS, "rb") as first, open(WORDS, "rb") as second:
        fd = first.fileno()
        print(os.path.samestat(os.fstat(os.dup(fd)), os.stat(WORDS)), oct(os.fstat(fd).st_mode))
        print(os.read(fd, 3), os.read(second.fileno(), 3), os.pread(fd, 5, 6), os.get_inheritable(fd))
        print(fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE, outcome(os.write, fd, b"x"), fd, second.fileno())
        print(mmap.mmap(fd, 0, access=mmap.ACCESS_READ)[-6:], fcntl.lockf(fd, fcntl.LOCK_SH))
    directory = os.open(DATA, os.O_RDONLY)
    print(stat.S_ISDIR(os.fstat(directory).st_mode), len(os.listdir(directory)), len(os.listdir(directory)))
    print(os.stat("nested/deep.txt", dir_fd=directory).st_size, os.access("words.txt", os.R_OK, dir_fd=directory))


def same_working_directory():
    start = os.getcwd()
    os.chdir(DATA)
    os.chdir("nested")
    print(os.getcwd(), Path("../words.txt").read_text(), os.listdir())
    if os.fork() == 0:
        os.chdir("..")
        os._exit(not os.path.exists("words.txt"))
    print(os.wait()[1], os.listdir())
    subprocess.run(["true"], cwd="/", check=True)
    print(os.getcwd())
    os.chdir(start)
    print(os.listdir())


def same_copies_are_ordinary():
    copy = Path(shutil.copytree(f"{DATA}/nested", "copy"))
    print([oct(path.stat().st_mode) for path in (copy, *copy.iterdir())])
    with zipfile.ZipFile("out.zip", "w") as archive:
        archive.write(WORDS, "words")
    print(zipfile.ZipFile("out.zip").read("words"))


def same_through_c():
    libc = ctypes.CDLL("libc.so.6", use_errno=True)
    libc.fopen.restype = ctypes.c_void_p
    print(chr(libc.fgetc(ctypes.c_void_p(libc.fopen(WORDS.encode(), b"r")))), libc.access(WORDS.encode(), os.R_OK))
    print(libc.scandir(f"{DATA}/nested".encode(), ctypes.byref(ctypes.c_void_p()), None, None))
    found = (ctypes.c_size_t * 16)()
    print(libc.glob(f"{DATA}/n*/*.txt".encode(), 0, None, found), found[0])
    openat = {"x86_64": 257, "aarch64": 56}[os.uname().machine]
    print(os.read(libc.syscall(openat, -100, WORDS.encode(), 0), 5))
    print(os.pathconf(WORDS, "PC_NAME_MAX"), os.listxattr(WORDS))
    print(sqlite3.connect(f"file:{DATA}/empty.db?mode=ro", uri=True).execute("pragma page_count").fetchall())


def same_through_newer_and_fortified_calls():
    libc, buffer = ctypes.CDLL(None, use_errno=True), ctypes.create_string_buffer(99)
    print(getattr(libc, "__readlink_chk")(f"{DATA}/link".encode(), buffer, 99, 99), buffer.value)
    faccessat, readlinkat = {"x86_64": (269, 267), "aarch64": (48, 78)}[os.uname().machine]
    directory = os.open(DATA, os.O_RDONLY)
    print(libc.syscall(faccessat, directory, b"words.txt", 4), libc.syscall(readlinkat, directory, b"link", buffer, 99))


def open_within_limits():
    """Not a `same_*` case, because gVisor lacks the call."""
    libc, directory = ctypes.CDLL(None, use_errno=True), os.open(DATA, os.O_RDONLY)
    openat2, no_links, beneath, in_root = 437, 4, 8, 16
    paths = (WORDS, "words.txt", "/words.txt", "../data/words.txt", "link/deep.txt", "link/../words.txt", "x/y")
    for limits in (0, no_links, beneath, in_root):
        for path in paths:
            how = (ctypes.c_uint64 * 3)(os.O_RDONLY, 0, limits)
            fd = libc.syscall(openat2, directory, path.encode(), how, ctypes.c_size_t(24))
            print(os.read(fd, 4) if fd >= 0 else ctypes.get_errno())


def same_buffers_for_the_working_directory():
    libc = ctypes.CDLL(None, use_errno=True)
    libc.getcwd.restype = ctypes.c_void_p
    os.chdir(DATA)
    print(libc.malloc_usable_size(ctypes.c_void_p(libc.getcwd(None, 4096))) >= 4096)
    print(libc.getcwd(None, 2), ctypes.get_errno(), libc.getcwd(ctypes.create_string_buffer(9), 0), ctypes.get_errno())


def same_when_another_program_keeps_the_date():
    subprocess.run(["cp", "-p", WORDS, "copy"], check=True)
    print(os.path.samefile("copy", WORDS))


def same_while_another_thread_forks():
    warnings.simplefilter("ignore")
    results, source = set(), Path(subprocess.__file__)

    def read():
        while "done" not in results:
            results.add(outcome(lambda: len(source.read_bytes()) > 0))

    thread = threading.Thread(target=read)
    thread.start()
    for _ in range(100):
        if os.fork() == 0:
            os._exit(0)
        os.wait()
    results.add("done")
    thread.join()
    print(results - {"done"})


def same_seeks_in_a_large_file():
    choose = random.Random(1)
    for buffering in (-1, 0, 100, 1 << 21):
        with open(f"{DATA}/large.text", "rb", buffering=buffering) as file:
            digest = hashlib.sha1()
            for _ in range(200):
                file.seek(choose.randrange(3_500_000))
                digest.update(file.read(choose.choice([0, 1, 5000, 40_000, 1_500_000])) + file.readline())
            print(digest.hexdigest(), outcome(file.seek, -1), file.tell())


def same_large_files():
    for name in ("large.text", "large.noise"):
        with open(f"{DATA}/{name}", "rb") as file:
            print(isinstance(file.raw, io.FileIO), file.mode, file.read(16), file.seek(-5, 2), file.read(), file.read())
            file.seek((1 << 20) - 3)
            print(file.read(7), file.tell(), hashlib.sha1(file.read()).hexdigest())
            file.seek(9)
            print(os.pread(file.fileno(), 4, 1), file.read(4), file.seek(2 << 20), file.read(4))
        print(file.closed, hashlib.sha1(Path(DATA, name).read_bytes()).hexdigest())
    with open(f"{DATA}/large.text", encoding="ascii") as file:
        print(file.mode, sum(1 for _ in file))


def same_under_threads_and_signals():
    signal.signal(signal.SIGALRM, lambda *_: Path(WORDS).read_bytes())
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    source, results = Path(__file__).read_bytes(), []

    def read():
        results.append(all(Path(__file__).read_bytes() == source for _ in range(300)))

    threads = [threading.Thread(target=read) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(results)


def same_under_a_low_file_size_limit():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
    import _bz2

    with ThreadPoolExecutor(4) as pool:
        sizes = set(pool.map(lambda _: len(Path(subprocess.__file__).read_bytes()) > 100, range(400)))
    print(sizes, _bz2.__name__, resource.getrlimit(resource.RLIMIT_FSIZE)[0])


def only_refuses_changes():
    new = f"{DATA}/new"
    for attempt in (
        (open, WORDS, "w"),
        (open, new, "x"),
        (os.mkdir, new),
        (os.unlink, WORDS),
        (os.rename, WORDS, new),
        (os.chmod, WORDS, 0o600),
        (os.utime, WORDS),
        (os.symlink, "x", new),
        (os.truncate, WORDS, 0),
    ):
        assert outcome(*attempt) == ("OSError", errno.EROFS), attempt
    assert not os.access(DATA, os.W_OK)
    assert os.statvfs(DATA).f_flag & os.ST_RDONLY
    assert time.gmtime(os.stat(WORDS).st_mtime).tm_year > 1980


def only_reads_part_of_a_large_file_without_copying_it():
    before = os.listdir("/proc/self/fd")
    with open(f"{DATA}/large.text", "rb") as file:
        assert file.read(2) == b"0\n"
        assert os.listdir("/proc/self/fd") == before


def only_keeps_a_copy_that_is_opened_often():
    def copy_inode():
        fd = os.open(f"{DATA}/large.text", os.O_RDONLY)
        try:
            return Path(f"/proc/self/fdinfo/{fd}").read_text().partition("ino:")[2], os.read(fd, 2)
        finally:
            os.close(fd)

    copy_inode()
    assert copy_inode() == copy_inode()
    os.closerange(3, 1000)
    assert copy_inode()[1] == b"0\n"


def only_shares_one_copy_among_descriptors():
    def open_one(_):
        return os.open(f"{DATA}/large.zeros", os.O_RDONLY)

    def inode(fd):
        return subprocess.check_output(["find", "-L", f"/proc/{os.getpid()}/fd/{fd}", "-printf", "%i"])

    with ThreadPoolExecutor(4) as pool:
        descriptors = list(pool.map(open_one, range(8)))
    os.close(descriptors.pop(0))
    descriptors.append(open_one(None))
    assert len(set(map(inode, descriptors))) == 1
    assert [os.read(fd, 1) and os.lseek(fd, 0, os.SEEK_CUR) for fd in descriptors] == [1] * 8


def only_decompresses_little_for_a_short_read():
    with open(f"{DATA}/large.text", "rb") as file:
        file.seek(2_000_000)
        file.readline()
        assert len(file.raw._part) <= 16 << 10
