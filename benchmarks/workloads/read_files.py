# arguments = ["200"]
import os
import sys
import time

paths = [f"{os.path.dirname(__file__)}/data/{number}.bin" for number in range(int(sys.argv[1]))] * 10
total = 0
started = time.perf_counter()
for path in paths:
    with open(path, "rb") as file:
        total += len(file.read())
print((time.perf_counter() - started) / len(paths), file=sys.stderr)
print(total)
