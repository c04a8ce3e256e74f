"""The same workloads as one file from `packager`, PyInstaller, Nuitka and pex. Nuitka needs gcc and patchelf."""

from pathlib import Path

from builds import IMAGE_AND_FAST_EXIT, Tools, Workload
from timing import Command, in_turns, print_table, ratios, run

WORKLOADS = {"Hello world": "hello", "A Flask template": "render_template", "A CPU-bound script": "compute"}


def nuitka(workload: Workload, output: Path) -> Command:
    python = workload.environment("nuitka", "nuitka[onefile]")
    places = [f"--output-dir={output.parent}", f"--output-filename={output.name}"]
    # Without the first, it unpacks on every run.
    options = [f"--onefile-tempdir-spec={{CACHE_DIR}}/{workload.name}", "--update-check=never", "--quiet"]
    return Command([python, "-m", "nuitka", "--onefile", *options, *places, workload.script])


def pex(workload: Workload, output: Path) -> Command:
    python = workload.environment("pex", "pex")
    # These are its options for the fastest start.
    options: list[str | Path] = ["--venv", "--sh-boot", "--python-shebang", workload.tools.python]
    return Command([python, "-m", "pex", *workload.requirements, *options, "--exe", workload.script, "-o", output])


def rivals(tools: Tools, rounds: int) -> None:
    cache = {"XDG_CACHE_HOME": str(tools.directory / "store"), "PEX_ROOT": str(tools.directory / "store/pex")}
    times, sizes = {}, {}
    for title, name in WORKLOADS.items():
        if not tools.wants(title):
            continue
        workload = Workload(tools, name)
        forms = {
            "Bundle": workload.bundle(),
            "`image` and `fast-exit`": workload.with_image("image-fast", IMAGE_AND_FAST_EXIT),
        }
        forms |= workload.pyinstaller("onefile")
        for tool, build_command in {"Nuitka": nuitka, "pex": pex}.items():
            output = workload.directory / tool / "app"
            if not output.exists():
                output.parent.mkdir(exist_ok=True)
                print(f"{tool} built `{name}` in {run(build_command(workload, output)).seconds:.0f} s")
            forms[tool] = Command([output, *workload.arguments], cache)
        sizes[title] = {form: f"{Path(it.words[0]).stat().st_size / 1e6:.1f} MB" for form, it in forms.items()}
        times[title] = ratios(in_turns({"Stock": workload.stock()} | forms, max(rounds // 3, 4)))
    print_table("Warm run", times)
    print_table("Size", sizes)
