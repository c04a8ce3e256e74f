# /// script
# dependencies = ["ansible-core"]
# ///
import subprocess
import sys

arguments = ["localhost", "-m", "ping", "-e", f"ansible_python_interpreter={sys.executable}"]
done = subprocess.run([sys.executable, "-m", "ansible", "adhoc", *arguments], capture_output=True, text=True)
print(done.stdout, done.returncode)
