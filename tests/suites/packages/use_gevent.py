# /// script
# dependencies = ["gevent"]
# ///
import gevent.monkey

gevent.monkey.patch_all()
imports = [gevent.spawn(__import__, name) for name in ("fractions", "decimal", "csv", "ssl")]
print([greenlet.get().__name__ for greenlet in imports])
