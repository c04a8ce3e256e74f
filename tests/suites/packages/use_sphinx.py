# /// script
# dependencies = ["sphinx"]
# ///
from pathlib import Path

from sphinx.cmd.build import main

Path("conf.py").write_text("language = 'de'")
Path("index.rst").write_text("Title\n=====\n\n.. code:: python\n\n   print(1)\n")
print(main(["-q", ".", "out"]), "Suche" in Path("out/search.html").read_text(), Path("out/_static/basic.css").exists())
