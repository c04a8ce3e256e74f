# /// script
# dependencies = ["black"]
# ///
import sys

import black

sys.argv[1:] = ["--quiet", "--code", "def f(a,b = 2):\n  return {'a':a,\n 'b':[b,  b]}\n"]
black.patched_main()
