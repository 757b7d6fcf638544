"""Tools' schemas in the small part of JSON Schema that providers have in common."""

from jockey_env.agents.apis import Json
from jockey_env.protocol.program import NOTES, STRATEGY

_COMMON = ("type", "description", "enum", "required")


def portable(tool: Json) -> Json:
    """Some providers refuse references, unions, defaults or bounds. The desk checks every call whatever this says."""
    given = tool["parameters"]
    parameters = _plain(given, given.get("$defs", {}))
    # It repeats the tool's own.
    parameters.pop("description", None)
    return tool | {"parameters": parameters}


def _plain(node: Json, definitions: Json) -> Json:
    if "$ref" in node:
        return _plain(definitions[node["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in node:
        # Null is the same as leaving an argument out, and the last of the other choices can say all that they can.
        widest = [each for each in node["anyOf"] if each.get("type") != "null"][-1]
        return _plain(widest | {name: each for name, each in node.items() if name != "anyOf"}, definitions)
    plain = {name: node[name] for name in _COMMON if name in node}
    if "items" in node:
        plain["items"] = _plain(node["items"], definitions)
    if "properties" in node:
        plain["properties"] = {name: _plain(each, definitions) for name, each in node["properties"].items()}
    elif node["type"] == "object":
        # The only such argument is `files`, and an object without any named property may be refused.
        plain |= {"properties": {name: {"type": "string"} for name in (STRATEGY, NOTES)}, "additionalProperties": True}
    if node.get("default") not in (None, {}):
        bounds = f" From {node['minimum']} to {node['maximum']}." if "maximum" in node else ""
        plain["description"] = f"{plain.get('description', '')}{bounds} Default: {node['default']}.".strip()
    return plain
