# /// script
# dependencies = ["pyproj", "shapely", "rasterio"]
# ///
import numpy
import pyproj
import rasterio
import shapely

print([round(value) for value in pyproj.Transformer.from_crs(4326, 3857).transform(52.5, 13.4)])
print(round(shapely.Point(0, 0).buffer(1).area, 3))
shape = {"width": 2, "height": 2, "count": 1, "dtype": "uint8", "transform": rasterio.Affine.scale(2)}
with rasterio.open("map.tif", "w", driver="GTiff", crs="EPSG:32633", **shape) as raster:
    raster.write(numpy.ones((1, 2, 2), "uint8"))
print(rasterio.open("map.tif").crs.to_wkt()[:40])
