# dependencies = ["cmake"]
import subprocess
import sys
import time
from pathlib import Path

import cmake

program = Path(cmake.CMAKE_BIN_DIR, "cmake")
started = time.perf_counter()
for _ in range(int(sys.argv[1])):
    subprocess.run([program, "-E", "true"], check=True)
print(time.perf_counter() - started, file=sys.stderr)
