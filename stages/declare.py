"""Rewrite the code dependencies in dvc.yaml from what each stage imports. `make deps` runs this."""

import ast
import re
from collections import Counter
from pathlib import Path

_BLOCK = re.compile(r"(cmd: python -m (\S+).*?\n)( +)# code\n(?:\3- [^\n]*\n)*", re.DOTALL)


def _file(module: str) -> Path | None:
    path = Path(*module.split(".")).with_suffix(".py")
    return path if path.is_file() else None


def imported_files(module: str) -> set[Path]:
    """All of the project's modules that `module` can import, at its top or inside a function."""
    found, waiting = set(), [module]
    while waiting:
        path = _file(waiting.pop())
        if path and path not in found:
            found.add(path)
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ImportFrom) and node.module:
                    waiting += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return found


def code_dependencies(module: str) -> list[str]:
    """A folder stands for its files where the stage imports over half of them: each line slows every call of DVC."""
    paths = imported_files(module)
    used = Counter(path.parent for path in paths)
    whole = {folder for folder in used if 2 * used[folder] > len(list(folder.glob("[!_]*.py"))) and folder.parent.name}
    return sorted({(path.parent if path.parent in whole else path).as_posix() for path in paths})


def declared(text: str) -> str:
    def block(match: re.Match[str]) -> str:
        lines = ["# code", *(f"- {name}" for name in code_dependencies(match[2]))]
        return match[1] + "".join(f"{match[3]}{line}\n" for line in lines)

    return _BLOCK.sub(block, text)


if __name__ == "__main__":
    pipeline = Path("dvc.yaml")
    pipeline.write_text(declared(pipeline.read_text()))
