"""Fails if a module imports one that imports it, or if the planner could do I/O."""

import re
import subprocess
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

Module = tuple[str, ...]

# What all crates that open a file, a socket or a process have below them, unless they use `std` itself.
IO_CRATES = {"tokio", "mio", "futures-core", "fs-err", "tempfile", "walkdir", "rustix", "getrandom", "hyper", "tracing"}
IO_CALLS = re.compile(
    r"std::(fs|process|env|thread|io)\b|(Tcp|Udp|Unix)(Stream|Socket|Listener)|::now\(\)"
    r"|\.(exists|canonicalize|read_dir|is_file|is_dir|metadata)\(\)"
)


def code_of(file: Path) -> str:
    """Without tests, strings and comments."""
    text = re.split(r"^#\[cfg\(test\)\]\n(?:pub\S* )?mod \w+ \{", file.read_text(), flags=re.MULTILINE)[0]
    return re.sub(r'r#".*?"#|\'\\?"\'|"(?:[^"\\]|\\.)*"|//[^\n]*', "", text, flags=re.DOTALL)


def modules_of(source: Path) -> dict[Module, str]:
    files = (file for file in sorted(source.rglob("*.rs")) if not file.stem.endswith(("tests", "properties")))
    names = ((file.relative_to(source).with_suffix("").parts, file) for file in files)
    return {name[:-1] if name[-1] in ("mod", "lib", "main") else name: code_of(file) for name, file in names}


def paths(tree: str) -> Iterator[list[str]]:
    """Those that a `use` names."""
    stack: list[list[str]] = [[]]
    current: list[str] = []
    for token in re.findall(r"\w+|[{},*]", re.sub(r" as \w+", "", tree) + ","):
        if token == "{":
            stack.append(stack[-1] + current)
        elif token not in "},":
            current.append(token)
            continue
        elif current:
            yield stack[-1] + current
        if token == "}":
            stack.pop()
        current = []


def resolve(modules: dict[Module, str], start: Module, path: list[str], depth: int = 0) -> Module | None:
    """The module that defines what `path` names, or None for another crate's."""
    here = start
    for position, name in enumerate(path):
        if name in ("crate", "super", "self"):
            here = {"crate": (), "super": here[:-1], "self": here}[name]
        elif (*here, name) in modules:
            here = (*here, name)
        elif position == 0:
            return None
        else:
            for tree in re.findall(r"^(?:pub\S* )?use ([^;]+);", modules[here], re.MULTILINE) if depth < 8 else []:
                for *before, last in paths(tree):
                    found = resolve(modules, here, [*before, name], depth + 1) if last in (name, "*") else None
                    if last == name or (found and re.search(rf"^pub\S* (\w+ )+{name}\b", modules[found], re.MULTILINE)):
                        return found
            break
    return here


def circles(modules: dict[Module, str]) -> Iterator[str]:
    """Among the modules of one parent and that parent's own code, each with all that is below it."""
    edges: dict[Module, dict[Module, Module]] = {}
    for module, code in modules.items():
        code = re.sub(r"^pub\S* use [^;]+;", "", code, flags=re.MULTILINE)
        used = [path for tree in re.findall(r"\buse ([^;]+);", code) for path in paths(tree)]
        used += [path.split("::") for path in re.findall(r"(?<![\w:])\w+(?:::\w+)+", re.sub(r"\buse [^;]+;", "", code))]
        for target in (resolve(modules, module, path) for path in used):
            if target is not None and target != module:
                shared = next(n for n in range(len(module) + 1) if module[: n + 1] != target[: n + 1])
                ends = [end[: shared + 1] if len(end) > shared else (*end, "mod") for end in (module, target)]
                edges.setdefault(ends[0], {})[ends[1]] = module
    while True:
        try:
            TopologicalSorter(edges).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
            files = (edges[one][other] for one, other in pairwise(circle))
            yield f"{' → '.join('::'.join(end) for end in circle)} (in {', '.join('::'.join(file) for file in files)})"
            del edges[circle[0]][circle[1]]


def impurities() -> Iterator[str]:
    call = "cargo tree --locked --package hullwright-planner --edges normal --prefix none --format {p}"
    for crate in sorted({line.split()[0] for line in subprocess.check_output(call.split(), text=True).splitlines()}):
        if crate in IO_CRATES:
            yield f"the planner depends on {crate}"
        elif crate.startswith("hullwright-"):
            for module, code in modules_of(Path("crates", crate.removeprefix("hullwright-"), "src")).items():
                yield from (f"{crate}: {'::'.join(module)} uses {use[0]}" for use in IO_CALLS.finditer(code))


def main() -> None:
    sources = sorted(Path("crates").glob("*/src"))
    faults = [f"{source}: {circle}" for source in sources for circle in circles(modules_of(source))]
    faults += impurities()
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
