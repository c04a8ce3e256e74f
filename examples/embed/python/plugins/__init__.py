"""Each module here is a plug-in, with a function `report(walks: Walks) -> str`."""

Point = tuple[float, float]
Walks = dict[str, list[Point]]
