"""Runs on stock CPython for Windows, and prints as JSON what only a program there can see or do."""

import ctypes
import json
import os
import subprocess
import sys
import time
from ctypes import byref, windll, wintypes
from pathlib import Path

PATIENCE = 30


def wait_for(find):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, "it never came"
        time.sleep(0.01)
    return found


def statuses(*command):
    """A program under Wine shows Linux only eight bits of its status."""
    return [subprocess.call([*command, "exit", number]) for number in ("3", "70000", "-1")]


def in_own_console(*command):
    done = subprocess.run(command, capture_output=True, text=True, creationflags=subprocess.CREATE_NO_WINDOW)
    return [done.returncode, done.stdout, done.stderr.splitlines()[-1:]]


def without_streams(*command):
    """Starts it as Explorer would."""
    return subprocess.call(command, creationflags=subprocess.DETACHED_PROCESS)


def message_box(title, *command):
    """The text in the box that the program shows, and its status once that is closed."""
    text_control, close = 0xFFFF, 0x10
    program = subprocess.Popen(command, creationflags=subprocess.DETACHED_PROCESS)
    try:
        box = wait_for(lambda: windll.user32.FindWindowW("#32770", title))
        text = ctypes.create_unicode_buffer(2000)
        wait_for(lambda: windll.user32.GetDlgItemTextW(box, text_control, text, len(text)))
        windll.user32.PostMessageW(box, close, 0, 0)
        return [text.value, program.wait(PATIENCE)]
    finally:
        program.kill()


def resources(program):
    block, text, length = ctypes.create_string_buffer(4096), ctypes.c_wchar_p(), wintypes.UINT()
    assert windll.version.GetFileVersionInfoW(program, 0, len(block), block)
    found = {"icons": windll.shell32.ExtractIconExW(program, -1, None, None, 0)}
    for key in ("FileVersion", "ProductName", "OriginalFilename"):
        assert windll.version.VerQueryValueW(block, rf"\StringFileInfo\040904b0\{key}", byref(text), byref(length))
        found[key] = text.value
    return found | {"manifest": manifest_of(program)}


def manifest_of(program):
    as_data, kind = 2, 24
    kernel = windll.kernel32
    for name in ("LoadLibraryExW", "FindResourceW", "LoadResource"):
        getattr(kernel, name).restype = ctypes.c_void_p
    module = ctypes.c_void_p(kernel.LoadLibraryExW(program, None, as_data))
    found = ctypes.c_void_p(kernel.FindResourceW(module, 1, kind))
    return ctypes.string_at(kernel.LoadResource(module, found), kernel.SizeofResource(module, found)).decode()


def in_empty_environment(*command):
    kept = {"SYSTEMROOT": os.environ["SYSTEMROOT"]}
    return subprocess.check_output(command, env=kept, text=True)


def elevated(program, answer):
    """What the program writes to the file `answer`. Windows asks for consent, unless this process is elevated."""
    os.startfile(program, "runas", subprocess.list2cmdline([answer]))
    return wait_for(lambda: os.path.exists(answer) and Path(answer).read_text())


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
