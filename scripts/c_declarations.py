"""Reads the declarations of C headers and spells them in Rust."""

from __future__ import annotations

import operator
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pycparser import CParser, c_ast

SCALARS = {
    **{f"uint{bits}_t": f"u{bits}" for bits in (8, 16, 32, 64)},
    **{f"int{bits}_t": f"i{bits}" for bits in (8, 16, 32, 64)},
    "size_t": "usize",
    "bool": "bool",
    "va_list": "*mut c_void",
}
KEYWORD_TYPES = {
    "void": "c_void",
    "char": "c_char",
    "int": "c_int",
    "unsigned char": "u8",
    "unsigned int": "c_uint",
    "unsigned long long": "u64",
    "float": "f32",
    "double": "f64",
}
RUST_KEYWORDS = {"type", "self", "ref", "in", "fn", "mod", "match", "use", "where"}
SYSTEM_HEADERS = ("stdint.h", "stddef.h", "stdbool.h", "stdarg.h", "stdio.h", "stdlib.h", "errno.h")
UNARY: dict[str, Callable[[int], int]] = {"-": operator.neg, "~": operator.inv, "!": operator.not_}
BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "&": operator.and_,
    "|": operator.or_,
    "<<": operator.lshift,
}


class Headers:
    """The top-level declarations and object-like macros of some headers."""

    def __init__(self, include: Path, names: Iterable[str]) -> None:
        source = "".join(f"#include <{name}>\n" for name in names)
        prelude = "".join(f"typedef int {name};" for name in SCALARS)
        text = re.sub(r"(?m)^#.*$", "", _preprocess(include, source, "-P"))
        self.nodes: list[c_ast.Node] = CParser().parse(prelude + text).ext[len(SCALARS) :]
        definitions = _preprocess(include, source, "-dM")
        self.macros: dict[str, str] = dict(
            sorted(re.findall(r"(?m)^#define (\w+) +(\S.*?) *$", definitions))
        )
        self._values: dict[str, int] = {}

    def typedefs(self) -> Iterator[c_ast.Typedef]:
        """Each name once, by its definition where a header also has a forward declaration."""
        by_name: dict[str, c_ast.Typedef] = {}
        for node in self.nodes:
            if isinstance(node, c_ast.Typedef):
                forward = getattr(getattr(node.type, "type", None), "decls", []) is None
                if not forward or node.name not in by_name:
                    by_name[node.name] = node
        return iter(by_name.values())

    def functions(self) -> Iterator[c_ast.Decl]:
        for node in self.nodes:
            if isinstance(node, c_ast.Decl) and isinstance(node.type, c_ast.FuncDecl):
                yield node

    def enumerators(self, enum: c_ast.Enum) -> Iterator[tuple[str, int]]:
        """Names and values. Enums must be visited in the order of the headers."""
        value = -1
        for member in enum.values.enumerators:
            value = value + 1 if member.value is None else self._evaluate(member.value)
            self._values[member.name] = value
            yield member.name, value

    def _evaluate(self, expression: c_ast.Node) -> int:
        """Casts are passed over, so `~(uint32_t)0` is -1."""
        match expression:
            case c_ast.Constant(value=text):
                return int(text.rstrip("uUlL"), 0)
            case c_ast.ID(name=name):
                return self._values[name]
            case c_ast.Cast(expr=operand):
                return self._evaluate(operand)
            case c_ast.UnaryOp(op=symbol, expr=operand):
                return int(UNARY[symbol](self._evaluate(operand)))
            case c_ast.BinaryOp(op=symbol, left=left, right=right):
                return BINARY[symbol](self._evaluate(left), self._evaluate(right))
        raise ValueError(f"not a constant expression: {expression}")


def _preprocess(include: Path, source: str, flag: str) -> str:
    """Runs the C preprocessor with empty stand-ins for the system's headers."""
    with tempfile.TemporaryDirectory() as stand_ins:
        for name in SYSTEM_HEADERS:
            Path(stand_ins, name).touch()
        command = ["cc", "-E", flag, "-nostdinc", "-D__attribute__(x)="]
        command += [f"-I{stand_ins}", f"-I{include}", "-"]
        return subprocess.run(
            command, input=source, text=True, check=True, stdout=subprocess.PIPE
        ).stdout


def identifier(name: str) -> str:
    return f"{name}_" if name in RUST_KEYWORDS else name


def rust_type(node: c_ast.Node) -> str:
    if isinstance(node, c_ast.PtrDecl):
        if isinstance(node.type, c_ast.FuncDecl):
            return f'Option<unsafe extern "C" fn{signature(node.type, named=False)}>'
        constant = "const" in getattr(node.type, "quals", ())
        return f"*{'const' if constant else 'mut'} {rust_type(node.type)}"
    if isinstance(node, c_ast.ArrayDecl):
        return f"[{rust_type(node.type)}; {node.dim.value}]"
    if isinstance(node.type, c_ast.IdentifierType):
        name = " ".join(node.type.names)
        return SCALARS.get(name) or KEYWORD_TYPES.get(name) or name
    return str(node.type.name).removeprefix("_")


def parameters(function: c_ast.FuncDecl) -> list[tuple[str, str]]:
    """Name and Rust type of each parameter."""
    declared = function.args.params if function.args else []
    typed = [(identifier(p.name or "_"), rust_type(p.type)) for p in declared]
    return [(name, type_) for name, type_ in typed if type_ != "c_void"]


def signature(function: c_ast.FuncDecl, *, named: bool) -> str:
    """The parameter list and the return type."""
    listed = ", ".join(f"{n}: {t}" if named else t for n, t in parameters(function))
    result = rust_type(function.type)
    return f"({listed})" + ("" if result == "c_void" else f" -> {result}")


def record(name: str, node: c_ast.Struct | c_ast.Union) -> str:
    """A struct or union whose `Default` is all zeros, like `= {0}` in C."""
    keyword = "union" if isinstance(node, c_ast.Union) else "struct"
    fields = "".join(f"pub {identifier(f.name)}: {rust_type(f.type)}, " for f in node.decls)
    return f"record! {{ {keyword} {name} {{ {fields.rstrip(', ')} }} }}"


def write_rust(path: Path, origin: str, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    head = f"// @generated by {origin}. Do not edit.\n\n"
    path.write_text(head + "".join(f"{line}\n" for line in lines))
