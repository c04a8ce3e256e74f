# /// script
# dependencies = ["grpcio", "pyzmq", "uvloop", "gevent", "paramiko", "psutil"]
# ///
import asyncio
from concurrent.futures import ThreadPoolExecutor

import gevent
import grpc
import paramiko
import psutil
import uvloop
import zmq

echo = grpc.method_handlers_generic_handler("s", {"echo": grpc.unary_unary_rpc_method_handler(lambda data, _: data)})
server = grpc.server(ThreadPoolExecutor(1), [echo])
server.add_insecure_port("unix:socket")
server.start()
print(grpc.insecure_channel("unix:socket").unary_unary("/s/echo")(b"hello"))
server.stop(0).wait()
left, right = (zmq.Context.instance().socket(zmq.PAIR) for _ in range(2))
left.bind("inproc://pair")
right.connect("inproc://pair")
left.send(b"message")
print(right.recv(), uvloop.run(asyncio.sleep(0, "loop")), gevent.spawn(__import__, "fractions").get().__name__)
print(paramiko.ECDSAKey.generate().get_name(), psutil.Process().status())
