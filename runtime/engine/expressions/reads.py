"""Which data an expression reads, so that references are checked on save and only that data is bound."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from runtime.document.jsontext import Json
from runtime.document.problems import Path
from runtime.engine.expressions.syntax import Node, children, kind_of, literal_key
from runtime.engine.expressions.values import ABSENT

Selection = dict[str | int, "Selection"] | None  # a tree of keys; None takes the whole value


@dataclass(frozen=True)
class Read:
    path: Path  # starts with the variable's name
    certain: int  # how many parts of the path must exist; those after it are tested or optional
    tested: bool = False  # by has()

    @property
    def guards(self) -> set[Path]:
        return {self.path[:length] for length in range(self.certain + 1, len(self.path) + 1)}

    def follow(self, variables: Mapping[str, Json]) -> Json:
        """The value at the path, without CEL. Raises LookupError wherever CEL would fail."""
        value: Json = variables
        for position, key in enumerate(self.path):
            if value is None and position >= self.certain:
                return ABSENT
            if not isinstance(value, list if isinstance(key, int) else Mapping):
                raise LookupError(key)
            if (0 <= key < len(value)) if isinstance(key, int) else (key in value):
                value = value[key]  # type: ignore[index]
            elif position >= self.certain:
                return ABSENT
            else:
                raise LookupError(key)
        return value


def read_at(node: Node) -> Read | None:
    """The read, if the node is nothing but a chain of literal keys from a name."""
    kind = kind_of(node)
    if kind == "ident":
        return Read((node.ident.name.removeprefix("."),), 1)
    if kind == "select":
        return _extend(node.select.operand, node.select.field, tested=node.select.test_only)
    if kind == "call" and node.call.function in ("_[_]", "_[?_]", "_?._"):
        return _extend(node.call.args[0], literal_key(node.call.args[1]), optional="?" in node.call.function)
    if kind == "call" and node.call.function == "@in" and isinstance(key := literal_key(node.call.args[0]), str):
        return _extend(node.call.args[1], key, tested=True)
    return None


@dataclass(frozen=True)
class PlainRead:
    """An expression that gives a value as it is: `a.b`, or `a.c == null ? … : a.b` while `a.c` is not null."""

    read: Read
    unless_null: Read | None = None

    def follow(self, variables: Mapping[str, Json]) -> Json:
        """Raises LookupError if the result is for CEL to work out."""
        if self.unless_null and self.unless_null.follow(variables) is None:
            raise LookupError
        return self.read.follow(variables)


def plain_read_at(node: Node) -> PlainRead | None:
    if read := _value_read_at(node):
        return PlainRead(read)
    if node.call.function != "_?_:_":
        return None
    test, if_true, if_false = node.call.args
    if test.call.function not in ("_==_", "_!=_") or not test.call.args[1].constant.HasField("null"):
        return None
    tested = _value_read_at(test.call.args[0])
    read = _value_read_at(if_false if test.call.function == "_==_" else if_true)
    return PlainRead(read, tested) if read and tested else None


def _value_read_at(node: Node) -> Read | None:
    return read if (read := read_at(node)) and not read.tested else None


def _extend(operand: Node, key: str | int | None, optional: bool = False, tested: bool = False) -> Read | None:
    if key is None or (start := read_at(operand)) is None or start.tested:
        return None
    must_exist = start.certain == len(start.path) and not optional and not tested
    return Read((*start.path, key), start.certain + must_exist, tested)


def placed_reads(node: Node, local_names: frozenset[str] = frozenset()) -> Iterator[tuple[Read, Node]]:
    if read := read_at(node):
        if read.path[0] not in local_names:
            yield read, node
    elif kind_of(node) == "comprehension":
        loop = node.comprehension
        inner_names = local_names | {loop.iter_var, loop.iter_var2, loop.accu_var}
        for outer in (loop.iter_range, loop.accu_init):
            yield from placed_reads(outer, local_names)
        for inner in (loop.loop_condition, loop.loop_step, loop.result):
            yield from placed_reads(inner, inner_names)
    else:
        for child in children(node):
            yield from placed_reads(child, local_names)


def selection_of(paths: list[Path]) -> Selection:
    if not all(paths):
        return None
    tails: dict[str | int, list[Path]] = {}
    for path in paths:
        tails.setdefault(path[0], []).append(path[1:])
    return {key: selection_of(rest) for key, rest in tails.items()}


def select(value: Json, selection: Selection) -> Json:
    """CEL converts a variable whole, however little of it is read, so the rest is cut away first."""
    if value is None and selection is not None:
        return {}  # so that has() and .? see nothing in a null, instead of failing on it
    if selection is None or not isinstance(value, Mapping):
        return value
    return {key: select(value[key], below) for key, below in selection.items() if key in value}
