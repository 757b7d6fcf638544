"""A digest of the code behind `module:object`, by which a study notices that a policy has changed."""

import ast
import hashlib
import inspect
import sys
from pathlib import Path


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == "jockey_env" and ".speed." not in module


def code_digest(name: str, found: object) -> str:
    """Of the statements that the object depends on, in the module named and in the one that defines it.

    So comments, layout and other policies in the same file may change. Further imports are not followed.
    """
    module, _, attribute = name.partition(":")
    defined = found if inspect.isclass(found) or inspect.isfunction(found) else type(found)
    roots = {module: {attribute.partition(".")[0]}}
    roots.setdefault(defined.__module__, set()).add(defined.__qualname__.partition(".")[0])
    code = [line for each, names in sorted(roots.items()) for line in _needed(_statements(each), names)]
    return hashlib.sha256("\n".join(code).encode()).hexdigest()[:32]


def _statements(module: str) -> list[ast.stmt]:
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    if is_ours(module) or module.partition(".")[0] in sys.stdlib_module_names or file.suffix != ".py":
        return []
    return [each for each in ast.parse(file.read_bytes()).body if module == "__main__" or not _only_for_scripts(each)]


def _only_for_scripts(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test=test, orelse=[]):
            return ast.unparse(test) == "__name__ == '__main__'"
    return False


def _needed(statements: list[ast.stmt], names: set[str]) -> list[str]:
    """Those that bind one of the names or a name that they lead to, and those that are run for their effect."""
    while True:
        kept = [each for each in statements if (bound := _bound(each)) is None or bound & names]
        used = {node.id for each in kept for node in ast.walk(each) if isinstance(node, ast.Name)}
        if used <= names:
            return [ast.unparse(each) for each in kept]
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
