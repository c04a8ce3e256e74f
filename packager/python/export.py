"""Has Poetry, PDM or Pipenv print the dependencies of the project in the working directory as a requirements file.

The arguments are the directory that the tool is installed in, the file to write, and the tool's command line.
Each tool's version is pinned, so its modules can be relied on.
"""

import argparse
import contextlib
import copy
import io
import os
import runpy
import site
import sys
from pathlib import Path
from typing import Any


def run(command: list[str]) -> list[str]:
    """Returns the lines that a tool prints."""
    sys.argv = command
    printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    try:
        with contextlib.redirect_stdout(printed):
            runpy.run_module(command[0], run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise
    printed.seek(0)
    return printed.read().splitlines()


def poetry_tables(command: list[str]) -> list[str]:
    """Poetry exports only from a lock, so without one its own reader is asked."""
    from poetry.core.factory import Factory

    parser = argparse.ArgumentParser()
    parser.add_argument("--extras", action="append", default=[])
    parser.add_argument("--with", action="append", default=[], dest="groups")
    chosen = parser.parse_args(command[1:])
    project = Factory().create_poetry(Path.cwd())

    lines = index_options(project.local_config.get("source", []))
    extras = {normalize(extra) for extra in chosen.extras}
    for group in ["main", *chosen.groups]:
        if not project.package.has_dependency_group(group):
            continue
        for dependency in project.package.dependency_group(group).dependencies_for_locking:
            if not dependency.is_optional() or extras.intersection(dependency.in_extras):
                lines.append(dependency.to_pep_508(with_extras=False))
    return lines


def normalize(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def index_options(sources: list[dict[str, str]]) -> list[str]:
    """As in Poetry, a primary source turns the public index off, unless that is listed too (with no URL)."""
    urls = [source["url"] for source in sources if "url" in source]
    primary = [source.get("url") for source in sources if source.get("priority", "primary") in ("primary", "default")]
    main = primary[-1] if primary and len(urls) == len(sources) else None
    options = [f"--index-url {main}"] if main else []
    return options + [f"--extra-index-url {url}" for url in urls if url != main]


def pdm(command: list[str]) -> list[str]:
    from pdm.formats import requirements
    from pdm.models.python import PythonInfo
    from pdm.project import Project

    # PDM must neither make an environment in the project nor record an interpreter there.
    Project.python = PythonInfo.from_path(sys.executable)
    os.environ["PDM_CHECK_UPDATE"] = "0"
    export_all = requirements.export

    def export(project: Any, candidates: list[Any], options: argparse.Namespace) -> str:
        """PDM gives no hashes at all if a directory or a repository has none, so those are exported apart."""
        hashed = [candidate for candidate in candidates if getattr(candidate, "hashes", None)]
        others = [candidate for candidate in candidates if not getattr(candidate, "hashes", None)]
        without_hashes = copy.copy(options)
        without_hashes.hashes = False
        return f"{export_all(project, others, without_hashes)}\n{export_all(project, hashed, options)}"

    requirements.export = export
    return run(command)


def pipenv(command: list[str]) -> list[str]:
    from pipenv.utils.internet import is_pypi_url

    # Nearly every Pipfile names the public index, which must not replace the user's mirror of it.
    return [line for line in run(command) if not (line.startswith("-i ") and is_pypi_url(line[3:].strip()))]


def main() -> None:
    tool, output, *command = sys.argv[1:]
    site.addsitedir(tool)
    # The caller shows the cause of a failure, to which the tool's own frames add nothing.
    sys.tracebacklimit = 0
    exporters = {"poetry": run, "poetry-core": poetry_tables, "pdm": pdm, "pipenv": pipenv}
    lines = exporters[command[0]](command)
    Path(output).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
