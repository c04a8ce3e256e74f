# /// script
# dependencies = ["beartype", "typeguard", "cloudpickle", "cffi"]
# ///
import pickle

import beartype.claw
import cffi
import cloudpickle
import typeguard

beartype.claw.beartype_package("colorsys")
typeguard.install_import_hook("wave")
print([type(__import__(name).__loader__).__name__ for name in ("colorsys", "wave")])
print(pickle.loads(cloudpickle.dumps(lambda: 5))())
ffi = cffi.FFI()
ffi.cdef("int abs(int);")
print(ffi.dlopen("c").abs(-3))
