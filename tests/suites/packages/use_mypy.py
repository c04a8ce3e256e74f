# /// script
# dependencies = ["mypy"]
# ///
from mypy import api

print(api.run(["-c", "import os\nx: int = os.getcwd()"]))
