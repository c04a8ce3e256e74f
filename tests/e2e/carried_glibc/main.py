"""Uses what depends on glibc. Each argument names a check, which prints one line."""

import ctypes
import locale
import multiprocessing
import os
import pwd
import socket
import ssl
import subprocess
import sys
import threading
import time
import zlib

libc = ctypes.CDLL(None, use_errno=True)


def origin():
    with open("/proc/self/maps") as maps:
        paths = {line.split()[-1] for line in maps if "/libc.so" in line or "/libc-2" in line}
    [path] = paths
    return "carried" if path.endswith("/lib/glibc/libc.so.6") else "host"


def megabytes_copied():
    with open("/proc/self/io") as counts:
        return int(dict(line.split(": ") for line in counts)["wchar"]) // 1_000_000


def libc_tables():
    """Its dynamic section, and a digest of the tables from its symbols to its relocations."""
    bias, _, dynamic = (ctypes.c_size_t * 3).from_address(ctypes.CDLL("libc.so.6")._handle)
    entries = {}
    while (entry := (ctypes.c_size_t * 2).from_address(dynamic))[0]:
        entries[entry[0]] = entry[1] - bias if entry[1] >= bias else entry[1]
        dynamic += ctypes.sizeof(entry)
    symbols, relocations = entries[6], entries[7]
    return entries, zlib.crc32(ctypes.string_at(bias + symbols, relocations - symbols))


def determinant(size):
    import numpy

    return round(float(numpy.linalg.det(2 * numpy.eye(size))))


def wheels():
    from cryptography.fernet import Fernet

    cipher = Fernet(Fernet.generate_key())
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        return cipher.decrypt(cipher.encrypt(b"secret")), pool.map(determinant, [3, 10])


def localhost():
    return socket.gethostbyname("localhost")


def hosts():
    return socket.gethostbyname("listed.test")


def dns():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "this needs a network of its own"
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 53))

    def answer():
        query, peer = server.recvfrom(512)
        question = query[12 : query.index(0, 12) + 5]
        record = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4" + socket.inet_aton("127.0.0.53")
        server.sendto(query[:2] + b"\x81\x80\0\1\0\1\0\0\0\0" + question + record, peer)

    threading.Thread(target=answer, daemon=True).start()
    return socket.getaddrinfo("served.test", 80, socket.AF_INET)[0][4][0]


def user():
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return "unknown"


def c_utf8():
    locale.setlocale(locale.LC_ALL, "C.UTF-8")
    return locale.nl_langinfo(locale.CODESET), libc.wcwidth(ord("日")), chr(libc.towupper(ord("é")))


def time_zone():
    hours = []
    for zone in ("Asia/Tokyo", "America/New_York"):
        os.environ["TZ"] = zone
        time.tzset()
        hours += [time.localtime(moment).tm_hour for moment in (1_700_000_000, 1_720_000_000)]
    return hours


def tls_roots():
    return ssl.create_default_context().cert_store_stats()["x509_ca"] > 100


def convert(name, text):
    libc.iconv_open.restype = ctypes.c_ssize_t
    converter = libc.iconv_open(name.encode(), b"UTF-8")
    if converter == -1:
        return None
    output = ctypes.create_string_buffer(64)
    places = [ctypes.c_char_p(text.encode()), ctypes.cast(output, ctypes.c_char_p)]
    left = [ctypes.c_size_t(len(text.encode())), ctypes.c_size_t(len(output))]
    arguments = map(ctypes.byref, [places[0], left[0], places[1], left[1]])
    assert libc.iconv(ctypes.c_void_p(converter), *arguments) == 0
    return output.raw[: len(output) - left[1].value]


def iconv():
    texts = {"latin1": "é", "UTF-16": "é", "windows-1251": "я", "EUC-JP": "日", "GBK": "日", "EUC-KR": "한"}
    return [name for name, text in texts.items() if convert(name, text) != text.encode(name)], convert("no-such", "")


def threads():
    thread, result = ctypes.c_ulong(), ctypes.c_ssize_t()
    assert libc.pthread_create(ctypes.byref(thread), None, libc.pause, None) == 0
    assert libc.pthread_cancel(thread) == 0 and libc.pthread_join(thread, ctypes.byref(result)) == 0
    return "cancelled" if result.value == -1 else result.value


def libraries():
    names = ["libm.so.6", "libresolv.so.2", "libnsl.so.1", "libanl.so.1", "/lib64/libm.so.6", "/lib64/libc.so.6"]
    return len([ctypes.CDLL(name) for name in names]), origin()


def child():
    return subprocess.check_output([sys.executable, __file__, "origin"], text=True).strip()


def program():
    path = os.path.join(os.path.dirname(__file__), "program")
    return subprocess.check_output(["named", "argument"], executable=path, text=True).strip()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(globals()[name](), flush=True)
