# /// script
# dependencies = ["PySide6-Essentials"]
# ///
import os

from PySide6 import QtCore, QtGui, QtWidgets

os.environ["QT_QPA_PLATFORM"] = "offscreen"
app = QtWidgets.QApplication([])
button = QtWidgets.QPushButton("Press")
button.clicked.connect(lambda: print("clicked"))
button.click()
print(button.grab().save("button.jpg"), QtGui.QImage("button.jpg").isNull(), QtCore.qVersion())
print(sorted(bytes(name.data()).decode() for name in QtGui.QImageReader.supportedImageFormats()))
