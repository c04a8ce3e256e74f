# /// script
# dependencies = ["pylint", "coverage"]
# ///
import subprocess
import sys
from pathlib import Path

Path("sample.py").write_text("import json\n\nif not json:\n    json.dump_all(1)\n")
for command in ("pylint -E sample.py", "coverage run sample.py", "coverage report"):
    print(subprocess.run([sys.executable, "-m", *command.split()], stdout=subprocess.PIPE, text=True).stdout)
