# /// script
# dependencies = ["cryptography", "numpy"]
# ///
"""Real work with wheels that have native code, in a pool of child interpreters."""

import multiprocessing


def determinant(scale):
    import numpy

    return round(float(numpy.linalg.det(numpy.eye(3) * scale)))


if __name__ == "__main__":
    from cryptography.fernet import Fernet

    cipher = Fernet(Fernet.generate_key())
    print(cipher.decrypt(cipher.encrypt(b"secret")).decode())
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        print(pool.map(determinant, [1, 2, 3]))
