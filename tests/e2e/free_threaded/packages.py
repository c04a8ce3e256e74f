import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
from cryptography.fernet import Fernet


def work(size):
    cipher = Fernet(Fernet.generate_key())
    determinant = round(numpy.linalg.det(2 * numpy.eye(size)))
    assert not sys._is_gil_enabled()
    return int(cipher.decrypt(cipher.encrypt(b"%d" % determinant)))


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as threads:
        print("threads", *threads.map(work, range(1, 5)))
    for method in ("forkserver", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(method, *pool.map(work, range(1, 5)))
