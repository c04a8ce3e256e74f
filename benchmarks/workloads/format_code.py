# /// script
# dependencies = ["black"]
# ///
# arguments = ["--quiet", "--code", "def f(a,b = 2):\n  return {'a':a,\n 'b':[b,  b]}\n"]
import black

black.patched_main()
