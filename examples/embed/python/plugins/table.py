"""Lists the walks as HTML, with MarkupSafe, whose escaping is native code."""

import geometry
from markupsafe import Markup, _speedups  # noqa: F401 (MarkupSafe would quietly do without its native module)

from plugins import Walks

ROW = Markup("<tr><td>{}</td><td>{:.1f} km</td></tr>")


def report(walks: Walks) -> str:
    return "\n".join(ROW.format(name, geometry.length(points)) for name, points in walks.items())
