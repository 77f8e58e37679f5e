"""Annotations in one spelling, with the package's own aliases written out."""

import ast
import types
import typing
from typing import Any

from conformance.surface.names import is_class, is_function, is_standard
from conformance.surface.syntax import Block, Definition, Imported, dotted_parts, last_name
from conformance.surface.values import Values, ascii_text

TYPE_VARIABLES = ("TypeVar", "ParamSpec", "TypeVarTuple")


class Annotations:
    """Renders the annotations of one signature or attribute."""

    def __init__(self, values: Values, block: Block, node: ast.AST | None = None) -> None:
        self.values = values
        # The package's classes that were mentioned, in order.
        self.classes: list[type] = []
        # Type variables are numbered, the class's first, so that their names do not matter.
        self._variables: list[object] = []
        self._within: list[object] = []
        self._declared = _type_parameters(block.owner) | _type_parameters(node)
        self._variables += getattr(block.owner, "type_params", [])
        bases = block.owner.bases if block.owner else []
        for base in sorted(bases, key=lambda base: last_name(base) not in ("Generic", "Protocol")):
            if isinstance(base, ast.Subscript):
                self.written(base.slice, block)
        self.classes = []

    def class_parameters(self, block: Block) -> list[str]:
        return [self._variable(variable, block) for variable in list(self._variables)]

    def written(self, node: ast.expr, block: Block) -> str:
        return _union(self._alternatives(node, block))

    def evaluated(self, value: Any, block: Block) -> str:
        """For an annotation that has no source."""
        if isinstance(value, str | typing.ForwardRef):
            text = value if isinstance(value, str) else value.__forward_arg__
            return self.written(ast.Constant(text), block)
        if isinstance(value, list):
            return f"[{', '.join(self.evaluated(item, block) for item in value)}]"
        if isinstance(value, typing.TypeVar):
            return self._variable(value, block)
        origin, arguments = typing.get_origin(value), typing.get_args(value)
        if origin is typing.Literal:
            return _union([f"Literal[{self.values.live(item)}]" for item in arguments])
        if origin is typing.Annotated:
            return self.evaluated(arguments[0], block)
        if origin in (typing.Union, types.UnionType):
            return _union([self.evaluated(item, block) for item in arguments])
        if origin is not None:
            items = ", ".join(self.evaluated(item, block) for item in arguments)
            return self.evaluated(origin, block) + (f"[{items}]" if items else "")
        self._mention(value)
        is_named = isinstance(getattr(value, "__name__", None), str)
        return self.values.names.of(value) if is_named else self.values.live(value)

    def _alternatives(self, node: ast.expr, block: Block) -> list[str]:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            try:
                parsed = ast.parse(f"({node.value.strip()}\n)", mode="eval").body
            except (SyntaxError, ValueError):
                return [ascii(node.value)]
            ast.increment_lineno(parsed, getattr(node, "lineno", 1) - 1)
            return self._alternatives(parsed, block)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
            return self._alternatives(node.left, block) + self._alternatives(node.right, block)
        if isinstance(node, ast.List | ast.Tuple):
            items = ", ".join(self.written(item, block) for item in node.elts)
            return [f"[{items}]" if isinstance(node, ast.List) else f"({items})"]
        if isinstance(node, ast.Starred):
            return [f"Unpack[{self.written(node.value, block)}]"]
        if isinstance(node, ast.Subscript):
            return self._subscript(node, block)
        if dotted_parts(node):
            return self._name(node, block)
        return [self.values.written(node, block)]

    def _subscript(self, node: ast.Subscript, block: Block) -> list[str]:
        heads = self._alternatives(node.value, block)
        head = heads[0] if len(heads) == 1 else f"({_union(heads)})"
        is_list = isinstance(node.slice, ast.Tuple) and node.slice.elts
        items = vars(node.slice)["elts"] if is_list else [node.slice]
        if head in ("Union", "Optional"):
            members = [member for item in items for member in self._alternatives(item, block)]
            return members + ["None"] * (head == "Optional")
        if head == "Literal":
            texts = [self.values.written(item, block) for item in items]
            return [text if text == "None" else f"Literal[{text}]" for text in texts]
        types, notes = (items[:1], items[1:]) if head == "Annotated" else (items, [])
        texts = [self.written(item, block) for item in types]
        texts += [self.values.written(item, block) for item in notes]
        return [f"{head}[{', '.join(texts)}]"]

    def _name(self, node: ast.expr, block: Block) -> list[str]:
        first, *rest = dotted_parts(node) or []
        if first in self._declared:
            return [".".join([self._variable(self._declared[first], block), *rest])]
        found, rest = self.values.sources.resolve(node, block)
        if found is None:
            return [ast.unparse(node)]
        if isinstance(found, Imported) or found.value is None:
            name = self.values.reference(found, rest)
            value = self.values.names.lookup(found, rest)
            if isinstance(found, Definition) or self.values.sources.owns(found.module):
                self._mention(value)
            # `numpy.array` is no type. What the standard library has depends on its version.
            is_mistake = isinstance(found, Imported) and not is_standard(found.module)
            return [f"function({name})" if is_mistake and is_function(value) else name]
        if isinstance(found.value, ast.Call) and last_name(found.value) in TYPE_VARIABLES:
            return [".".join([self._variable(found, block), *rest])]
        if isinstance(found.value, ast.Call) or rest:
            made = self.values.names.lookup(found, rest)
            if is_class(made) and self.values.names.owns(made):
                self._mention(made)
                return [self.values.names.of(made)]
            return [self.values.written(node, block)]
        if found in self._within:
            return ["_recursive"]
        self._within.append(found)
        outer, own = self._declared, _type_parameters(found.node)
        self._declared = outer | own
        self._variables += [each for each in own.values() if each not in self._variables]
        self.values.marks |= {"type-parameters"} if own else set()
        alternatives = self._alternatives(found.value, found.block)
        self._declared = outer
        self._within.pop()
        self.values.followed.append(found.place)
        return alternatives

    def _variable(self, variable: object, block: Block) -> str:
        if variable not in self._variables:
            self._variables.append(variable)
        name = f"T{self._variables.index(variable) + 1}"
        limits: list[ast.expr] = []
        options: list[str] = []
        if isinstance(variable, Definition) and isinstance(variable.value, ast.Call):
            block, given = variable.block, {str(k.arg): k.value for k in variable.value.keywords}
            limits = [given.pop("bound")] if "bound" in given else variable.value.args[1:]
            options = [f"{key}={self.values.written(given[key], block)}" for key in sorted(given)]
        elif bound := getattr(variable, "bound", None):
            limits = getattr(bound, "elts", [bound])
        if default := getattr(variable, "default_value", None):
            self.values.marks.add("type-parameters")
            options.append(f"default={self.values.written(default, block)}")
        if variable in self._within or not (limits or options):
            return name
        self._within.append(variable)
        texts = [self.written(limit, block) for limit in limits]
        self._within.pop()
        return f"{name}({', '.join(texts + options)})"

    def _mention(self, value: Any) -> None:
        if is_class(value) and self.values.names.owns(value) and value not in self.classes:
            self.classes.append(value)


def _type_parameters(node: ast.AST | None) -> dict[str, object]:
    return {parameter.name: parameter for parameter in getattr(node, "type_params", [])}


def _union(alternatives: list[str]) -> str:
    members = sorted(set(alternatives), key=lambda member: (member == "None", member))
    literals = [member[8:-1] for member in members if member.startswith("Literal[")]
    others = [member for member in members if not member.startswith("Literal[")]
    merged = [f"Literal[{', '.join(literals)}]"] if literals else []
    return ascii_text(" | ".join(merged + others))
