"""Sums up the walks, with the standard library."""

import statistics

import geometry

from plugins import Walks


def report(walks: Walks) -> str:
    lengths = {name: geometry.length(points) for name, points in walks.items()}
    longest = max(lengths, key=lengths.__getitem__)
    return f"{len(walks)} walks, median {statistics.median(lengths.values()):.1f} km, longest: {longest}"
