"""Read YAML within limits on its size, its depth and what its aliases expand to."""

from typing import Any, ClassVar

import yaml

from cost_pipeline.errors import InputError

MAX_YAML_BYTES = 2**24
MAX_DEPTH = 100
MAX_VALUES = 1_000_000


class TextLoader(yaml.CSafeLoader):
    """For our own files, whose fields have types: YAML would read `010` as 8 and `no` as false."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        if not hasattr(node, "is_checked"):  # Merging adds keys that the mapping may override.
            vars(node)["is_checked"] = True
            seen: set[str] = set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:
                    raise _RepeatedKeyError(f"`{key.value}` a second time on line {_line(key)}")
                seen.add(key.value)
        super().flatten_mapping(node)


class _RepeatedKeyError(Exception):
    pass


def load_yaml(
    content: bytes, origin: str, loader: type[yaml.CSafeLoader] = yaml.CSafeLoader
) -> Any:
    if len(content) > MAX_YAML_BYTES:
        raise _too_much(origin, f"holds more than {MAX_YAML_BYTES >> 20} MiB")
    try:
        _measure(content, origin)
        return yaml.load(content, loader)
    except _RepeatedKeyError as error:
        raise InputError(f"{origin} has {error}.", "Join the two, or remove one.") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # The last three come from a value that does not fit its tag, such as the date 2026-13-01.
        fault = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise InputError(
            f"{origin} is not valid YAML: {fault}.", "Save it as UTF-8, indented with spaces."
        ) from None


def _measure(content: bytes, origin: str) -> None:
    """Walk the parser's events, which takes no recursion, counting an alias as what it names."""
    values = 0
    named: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int]] = []
    depths = [0]
    for event in yaml.parse(content, yaml.CSafeLoader):
        depth = 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            depths.append(0)
            # Until it ends, an alias of it would hold itself.
            named[event.anchor] = (0, MAX_DEPTH)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            values, depth = values + 1, depths.pop() + 1
            named[anchor] = (values - start, depth)
        elif isinstance(event, yaml.AliasEvent):
            size, depth = named.get(event.anchor, (1, 0))
            values += size
        elif isinstance(event, yaml.ScalarEvent):
            named[event.anchor] = (1 + len(event.value) // 100, 0)
            values += named[event.anchor][0]
        depths[-1] = max(depths[-1], depth)
        if len(opened) + depth > MAX_DEPTH:
            raise _too_much(origin, f"is nested more than {MAX_DEPTH} levels deep")
        if values > MAX_VALUES:
            raise _too_much(origin, f"holds more than {MAX_VALUES:,} values, aliases included")


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _too_much(origin: str, cause: str) -> InputError:
    return InputError(f"{origin} {cause}.", "Check that it is the right file.")
