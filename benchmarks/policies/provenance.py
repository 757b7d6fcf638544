"""A digest of the code behind `module:object`, by which a study notices that a policy has changed."""

import ast
import hashlib
import inspect
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

from jockey_env.benchmarks.policies.faults import is_installed
from jockey_env.benchmarks.policies.modules import file_of, root_of
from jockey_env.errors import InputError

_ALL = "*"
Wanted = tuple[str, str]
"""A module, and a name that it binds, or `_ALL`."""


def code_digest(name: str, found: object) -> str:
    """Of the statements that the object depends on, in its module and in those beside it that they import.

    So comments, layout and other policies in the same files may change. Libraries are not followed.
    """
    module, _, attribute = name.partition(":")
    defined = found if inspect.isclass(found) or inspect.isfunction(found) else type(found)
    code = _code(module, attribute) | _code(defined.__module__, defined.__qualname__.partition(".")[0])
    return hashlib.sha256(repr(sorted(code)).encode()).hexdigest()[:32]


def _code(first: str, name: str) -> set[tuple[str, ...]]:
    """Files are read and not imported, so that an import inside a function counts before it has been run."""
    top, file = first.partition(".")[0], file_of(first)
    if (root := root_of(first)) is None:
        return set()
    seen: set[Wanted] = set()
    code, wanted = set(), {(first, name)}
    while wanted := wanted - seen:
        seen.add(each := wanted.pop())
        module, name = each
        if source := file if module == first else _source(root, module, top):
            statements = _needed(_statements(source), {name})
            code.add((module, *map(ast.unparse, statements)))
            wanted.update(_imports(statements, module if source.stem == "__init__" else module.rpartition(".")[0]))
    return code


def _source(root: Path, module: str, own_package: str) -> Path | None:
    """What lies beside an installed policy is other people's libraries."""
    top, path = module.partition(".")[0], root.joinpath(*module.split("."))
    if top == "jockey_env" or (is_installed(root) and top != own_package):
        return None
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def _statements(source: Path) -> list[ast.stmt]:
    try:
        body = ast.parse(source.read_bytes()).body
    except SyntaxError as error:
        raise InputError(f"{source} is not Python: {error}") from error
    return [each for each in body if not _only_for_scripts(each)]


def _imports(statements: list[ast.stmt], package: str) -> Iterator[Wanted]:
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, _ALL) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            try:
                module = resolve_name("." * node.level + (node.module or ""), package)
            except ImportError:
                continue
            for alias in node.names:
                # The name may be an attribute or a module of a package.
                yield from ((module, alias.name), (f"{module}.{alias.name}", _ALL))


def _only_for_scripts(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test=test, orelse=[]):
            return ast.unparse(test) == "__name__ == '__main__'"
    return False


def _needed(statements: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
    """Those that bind one of the names or a name that they lead to, and those that are run for their effect."""
    if _ALL in names:
        names = {name for each in statements for name in _bound(each) or ()}
    while True:
        kept = [each for each in statements if (bound := _bound(each)) is None or bound & names]
        used = {node.id for each in kept for node in ast.walk(each) if isinstance(node, ast.Name)}
        if used <= names:
            return kept
        names = names | used


def _bound(statement: ast.stmt) -> set[str] | None:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return {name}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases) if aliases[0].name != "*":
            return {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
        case ast.Expr(value=ast.Constant()):
            return set()
    return None
