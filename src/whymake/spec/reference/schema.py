"""The JSON schema of params.yaml, for editors."""

from typing import Any

from whymake.spec.settings.study import Settings


def schema() -> dict[str, Any]:
    """The models' schema, widened to the shorthands that `read_settings` accepts."""
    root = Settings.model_json_schema()
    for block in (root, *root["$defs"].values()):
        for name, entry in block.get("properties", {}).items():
            notes = {key: entry.pop(key) for key in ("description", "default") if key in entry}
            entry.pop("title", None)
            forms = entry.pop("anyOf", [entry])
            forms += [form["items"] for form in forms if form.get("items") == {"type": "string"}]
            if name not in block.get("required", ()) and {"type": "null"} not in forms:
                forms.append({"type": "null"})
            block["properties"][name] = notes | ({"anyOf": forms} if forms[1:] else forms[0])
    estimator = {"enum": list(root["$defs"]["Estimators"]["properties"])}
    root["properties"]["estimators"]["anyOf"] += [estimator, {"type": "array", "items": estimator}]
    root["properties"]["primary"]["anyOf"].insert(0, estimator)
    root["properties"]["graph"]["anyOf"].append({"type": "array", "items": {"type": "string"}})
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "title": "whymake"}
