"""Tells the time, with a C library and time zones that the container does not have."""

import os
import time

print(f"It is {time.strftime('%H:%M %Z')}, says {os.confstr('CS_GNU_LIBC_VERSION')}.")
