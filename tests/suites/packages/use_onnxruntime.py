# /// script
# dependencies = ["onnxruntime"]
# ///
import numpy
import onnxruntime
from onnxruntime.datasets import get_example

session = onnxruntime.InferenceSession(get_example("sigmoid.onnx"))
print(session.run(None, {"x": numpy.zeros((3, 4, 5), "float32")})[0].mean())
