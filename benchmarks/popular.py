"""Popular command-line tools, each asked for its `--help`."""

from dataclasses import dataclass

from builds import Tools, Workload


@dataclass
class Tool:
    # As in its package's `console_scripts`.
    entry_point: str
    # What PyInstaller has to be told to collect, besides the tool's own package and the metadata.
    hints: tuple[str, ...] = ()
    status: int = 0
    # PyInstaller's build of a tool that runs `sys.executable` starts itself without end.
    runs_python: bool = False


POPULAR = {
    # It answers `--help` with its usage, as an error.
    "awscli": Tool("awscli.clidriver:main", status=2),
    "bump-my-version": Tool("bumpversion.cli:cli"),
    "cookiecutter": Tool("cookiecutter.__main__:main"),
    "datamodel-code-generator": Tool("datamodel_code_generator.__main__:main"),
    "flake8": Tool("flake8.main.cli:main", ("mccabe",)),
    "httpie": Tool("httpie.__main__:main"),
    "mkdocs": Tool("mkdocs.__main__:cli"),
    "pip-audit": Tool("pip_audit._cli:audit", runs_python=True),
    "pre-commit": Tool("pre_commit.main:main"),
    "pytest": Tool("pytest:console_main"),
    "sphinx": Tool("sphinx.cmd.build:main"),
    "twine": Tool("twine.__main__:main"),
}


def asking_for_help(tools: Tools, package: str) -> Workload:
    """The script is the one that an installer would write."""
    tool = POPULAR[package]
    module, _, function = tool.entry_point.partition(":")
    head = f"# dependencies = ['{package}']\n# arguments = ['--help']\n"
    script = f"import sys\nfrom {module} import {function}\nsys.exit({function}())\n"
    workload = Workload(tools, f"{package}_help", head + script)
    workload.status = tool.status
    workload.hints = [f"--collect-all={name}" for name in (module.partition(".")[0], *tool.hints)]
    workload.hints.append(f"--recursive-copy-metadata={package}")
    return workload
