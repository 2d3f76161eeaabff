"""Small OpenAPI descriptions, and what the importer makes of them."""

import io
import json
import zipfile

from builder.importers.common.documents import document_of
from builder.importers.openapi.importing import list_operations, make_tools
from builder.importers.openapi.outcomes import Choices, Source
from tests.support.engine import problems_of

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
TEXTS = {"type": "array", "items": TEXT}

# A description as people split one, with a $ref in every place where the tools that join files allow it.
SPLIT = {
    "openapi.yaml": """\
openapi: 3.0.3
info: {$ref: info.yaml}
servers: [{url: "https://shop.test"}]
security: [{key: []}]
paths: {$ref: ./paths/index.yaml}
components:
  schemas: {$ref: schemas/index.yaml}
  securitySchemes: {$ref: "shared.json#/schemes"}
""",
    "info.yaml": "title: Shop",
    "shared.json": json.dumps(
        {
            "schemes": {"key": {"type": "apiKey", "in": "header", "name": "Key"}},
            "Id": {"name": "id", "in": "path", "schema": {"$ref": "#/Number"}},
            "Number": INTEGER,
        }
    ),
    "paths/index.yaml": "/things/{id}:\n  $ref: things_%7Bid%7D.yaml",
    "paths/things_{id}.yaml": "put: {$ref: ../operations/Créer.yml}\nparameters: [{$ref: '../shared.json#/Id'}]",
    "operations/créer.yml": """\
operationId: t
description: {$ref: ../docs/put.md}
requestBody:
  content:
    application/json:
      schema: {$ref: "#/components/schemas/Thing"}
""",
    "docs/put.md": "Puts a thing.",
    "schemas/index.yaml": "Thing: {$ref: thing.yaml}",
    "schemas/thing.yaml": "properties:\n  name: {type: string}\n  parent: {$ref: ./thing.yaml}",
}


def api(paths, **keys):
    return {
        "openapi": "3.0.3",
        "info": {"title": "Shop"},
        "servers": [{"url": "https://shop.test"}],
        "paths": paths,
    } | keys


def one(method="get", path="/things", root=None, **operation):
    """Its only tool is named t."""
    return api({path: {method: {"operationId": "t", **operation}}}, **root or {})


def swagger(method="get", path="/things", root=None, **operation):
    return {"swagger": "2.0", "paths": {path: {method: {"operationId": "t", **operation}}}} | (root or {})


def parameter(name, place="query", schema=TEXT, **keys):
    return {"name": name, "in": place, "schema": schema, **keys}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def content(schema, media_type="application/json", **keys):
    return {"content": {media_type: {"schema": schema, **keys}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def schemas(**named):
    return {"components": {"schemas": named}}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def source_of(description, url=""):
    if isinstance(description, Source):
        return description
    if isinstance(description, dict):
        description = json.dumps(description)
    return Source(description if isinstance(description, bytes) else description.encode(), url)


def listed(description, url=""):
    return list_operations(source_of(description, url), Choices(""))


def imported(description, **choices):
    """Whatever is imported must deploy with no error or warning."""
    made = make_tools(source_of(description), Choices("shop", **choices))
    assert problems_of(document_of(made, "shop", protects=True)) == []
    return made


def tool_of(description, **choices):
    [tool] = imported(description, **choices).tools
    return tool


def settings_of(tool):
    return tool["flows"]["onProcess"][0]["with"]
