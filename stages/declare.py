"""Rewrite the code dependencies in dvc.yaml from what each stage imports. `make deps` runs this."""

import ast
import re
from pathlib import Path

# Nearly every stage uses all of these, and DVC's start-up time grows with each line.
_WHOLE_FOLDERS = ("dua/core", "dua/models", "stages/common")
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


def declared(text: str) -> str:
    def block(match: re.Match[str]) -> str:
        paths = imported_files(match[2])
        names = {(p.parent if p.parent.as_posix() in _WHOLE_FOLDERS else p).as_posix() for p in paths}
        return match[1] + "".join(
            f"{match[3]}{line}\n" for line in ["# code", *(f"- {name}" for name in sorted(names))]
        )

    return _BLOCK.sub(block, text)


if __name__ == "__main__":
    pipeline = Path("dvc.yaml")
    pipeline.write_text(declared(pipeline.read_text()))
