# /// script
# dependencies = ["h5py", "soundfile", "pypdfium2"]
# ///
import h5py
import numpy
import pypdfium2
import soundfile

with h5py.File("data.h5", "w") as file:
    print(file.create_dataset("a", data=numpy.arange(9), compression="gzip")[:].sum())
soundfile.write("tone.flac", numpy.zeros(800), 8000)
print(soundfile.info("tone.flac").duration, pypdfium2.PdfDocument.new().new_page(20, 10).render().width)
