# /// script
# dependencies = ["customtkinter", "pexpect"]
# ///
"""Needs `xvfb-run`."""

import os
import subprocess
import sys

import pexpect

window = "import customtkinter as tk; root = tk.CTk(); tk.CTkButton(root).pack(); root.update(); print(root.state())"
subprocess.run(["xvfb-run", "--auto-servernum", sys.executable, "-c", window], check=True)

terminal = {"TERM": "xterm-256color", "HOME": os.getcwd()}
prompt = pexpect.spawn(sys.executable, env=terminal)
prompt.expect(">>>")
prompt.send("6 * 7\r")
prompt.expect("42")
print(pexpect.run(f"{sys.executable} -c 'import curses; print(curses.wrapper(lambda _: curses.COLORS))'", env=terminal))
