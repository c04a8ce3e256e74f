# /// script
# dependencies = ["opencv-python-headless"]
# ///
import cv2
import numpy

image = cv2.circle(numpy.zeros((64, 64), "uint8"), (32, 32), 20, 255, -1)
print(cv2.imdecode(cv2.imencode(".png", cv2.Canny(image, 50, 150))[1], 0).sum())
