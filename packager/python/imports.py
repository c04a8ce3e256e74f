"""List what a module imports, when it does so, and whether anything guards the import.

Each import is one word: its timing and its name, which starts with dots if it is relative. One that nothing guards
goes on with `,OCCASION,LINE,FORM`.
"""

import ast
import re
from collections.abc import Iterator

# When an import runs: as its module is imported, later, or only when the module is run or tested by hand.
EAGER, LATER, UNUSUAL = "!", "?", "~"
# What makes it sure to run: importing its module, running that as a program, calling its function, or nothing.
ON_IMPORT, ON_RUN, ON_CALL, GUARDED = "import", "run", "call", ""

NEVER_TRUE_ON_IMPORT = {"TYPE_CHECKING", "typing.TYPE_CHECKING", "t.TYPE_CHECKING"}
IS_PROGRAM = "__name__ == '__main__'"
SELF_TESTS = {"test", "_test", "_demo"}
BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
CATCHES_IMPORT_ERROR = re.compile(r"\b(ImportError|ModuleNotFoundError|Exception|BaseException)\b|^$")
PLATFORM_TEST = re.compile(r"platform|os\.name|windows|win32|is_win|darwin|macos", re.IGNORECASE)
# The functions that import the module whose name they get, and a quick test for a source that may call one.
IMPORTERS = {"import_module", "__import__", "run_module", "files", "get_data"}
MAY_CALL_IMPORTER = re.compile(rb"import_module|__import__|run_module|importlib[._]resources|import resources|pkgutil")
IMPORTER_CALL = re.compile(rb"(%b)\(" % "|".join(sorted(IMPORTERS)).encode())
DOTTED_NAME = re.compile(r"[\w.]*")


def simple_test(node: ast.AST) -> str:
    """The text of an `if` statement's condition, unless that is too complex to be a well-known one."""
    if isinstance(node, ast.If) and isinstance(node.test, ast.Name | ast.Attribute | ast.Compare):
        return ast.unparse(node.test)
    return ""


def timing_of(node: ast.AST, test: str, outer: str) -> str:
    """When the body of `node` runs, given when `node` itself does."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return UNUSUAL if outer == UNUSUAL or node.name in SELF_TESTS else LATER
    return UNUSUAL if test in NEVER_TRUE_ON_IMPORT or test == IS_PROGRAM else outer


def occasion_of(node: ast.AST, test: str, outer: str) -> str:
    """What makes the body of `node` sure to run, given that of `node` itself."""
    if outer == GUARDED or isinstance(node, ast.Module | ast.ClassDef):
        return outer
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return ON_RUN if node.name == "main" and node.col_offset == 0 else ON_CALL
    if isinstance(node, ast.Try):
        caught = (ast.unparse(handler.type) if handler.type else "" for handler in node.handlers)
        return GUARDED if any(map(CATCHES_IMPORT_ERROR.search, caught)) else outer
    # A `with` statement counts as a guard, since it may swallow the error.
    return ON_RUN if test == IS_PROGRAM else GUARDED


def guards_what_follows(statement: ast.AST, occasion: str) -> bool:
    """Whether this may be an early way out of a program's `main`, or out of any code on some platforms."""
    if not isinstance(statement, ast.If):
        return False
    last = statement.body[-1]
    if isinstance(last, ast.Return) and occasion == ON_RUN:
        return True
    leaves = isinstance(last, ast.Return | ast.Raise) or (isinstance(last, ast.Expr) and "exit(" in ast.unparse(last))
    return leaves and PLATFORM_TEST.search(ast.unparse(statement.test)) is not None


def leading_text(node: ast.AST) -> str:
    """The literal text that a string starts with, however the rest is computed."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=[first, *_]) | ast.BinOp(left=first):
            return leading_text(first)
        case ast.Call(func=ast.Attribute(value=template, attr="format")):
            return leading_text(template)
    return ""


def name_in_call(call: ast.Call) -> str:
    """The module that a call imports, if any. `package.*` stands for a name whose last part is computed."""
    function = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    if function not in IMPORTERS or not arguments:
        return ""
    text = leading_text(arguments[0])
    name = "".join(DOTTED_NAME.findall(text)[:1])
    if name != text or not isinstance(arguments[0], ast.Constant):
        package, dot, _ = name.rpartition(".")
        name = package + ".*" if dot else ""
    # A package that is not spelt out is taken for the module's own, as `__package__` is.
    base = leading_text(arguments[1]) if len(arguments) > 1 else ""
    is_one_level_down = name.startswith(".") and not name.startswith("..")
    return base + name if is_one_level_down and DOTTED_NAME.fullmatch(base) else name


def word(timing: str, name: str, occasion: str, node: ast.AST, form: str = "module") -> str:
    return f"{timing}{name},{occasion},{getattr(node, 'lineno', 1)},{form}" if occasion else timing + name


def imports_by_calls(statement: ast.AST, occasion: str, call_lines: list[int]) -> Iterator[str]:
    for child in ast.iter_child_nodes(statement):
        part = child.context_expr if isinstance(child, ast.withitem) else child
        if not isinstance(part, ast.expr):
            continue
        if not any(part.lineno <= line <= (part.end_lineno or line) for line in call_lines):
            continue
        for node in ast.walk(part):
            if isinstance(node, ast.Call) and (name := name_in_call(node)):
                is_plain = node is part and "import" in ast.unparse(node.func) and not name.startswith(".")
                yield word(LATER, name, occasion if is_plain else GUARDED, node)


def imports_in(node: ast.AST, timing: str, occasion: str, call_lines: list[int]) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (word(timing, alias.name, occasion, node) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module + "." if node.module else "")
        yield from (word(timing, module + alias.name, occasion, node, "from") for alias in node.names)
    elif call_lines:
        yield from imports_by_calls(node, occasion, call_lines)
    for field in BLOCKS:
        children = getattr(node, field, None)
        if children and field == "body":
            test = simple_test(node)
            yield from imports_in_body(
                children, timing_of(node, test, timing), occasion_of(node, test, occasion), call_lines
            )
        elif children:
            yield from imports_in_body(children, timing, GUARDED, call_lines)


def imports_in_body(body: list[ast.AST], timing: str, occasion: str, call_lines: list[int]) -> Iterator[str]:
    # Judging a statement is slow, so it waits until an import follows.
    unjudged: list[ast.AST] = []
    for statement in body:
        words = list(imports_in(statement, timing, occasion, call_lines))
        if words and occasion:
            if any(guards_what_follows(earlier, occasion) for earlier in unjudged):
                occasion = GUARDED
                words = list(imports_in(statement, timing, occasion, call_lines))
            unjudged.clear()
        unjudged.append(statement)
        yield from words


def imports(tree: ast.Module, source: bytes) -> list[str]:
    """A word for each name that might be a module."""
    # Searching every expression would add a twentieth to the time that compiling takes.
    lines = source.splitlines() if MAY_CALL_IMPORTER.search(source) else []
    call_lines = [number for number, line in enumerate(lines, 1) if IMPORTER_CALL.search(line)]
    return list(dict.fromkeys(imports_in(tree, EAGER, ON_IMPORT, call_lines)))
