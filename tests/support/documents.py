"""Short ways to write documents."""

import uuid


def step(type, name=None, options=None, /, **settings):
    return {"type": type, **({"name": name} if name else {}), "with": settings, **(options or {})}


def transform(value, name=None, **options):
    return step("transform", name, options, value=value)


def container(type, name=None, settings=None, /, **flows):
    return {"type": type, **({"name": name} if name else {}), "with": settings or {}, "flows": flows}


def throw(code="boom", name=None, **options):
    return step("throw", name, options, code=code)


def tool(name, *on_process, on_exception=(), **keys):
    return {"name": name, **keys, "flows": {"onProcess": list(on_process), "onException": list(on_exception)}}


def pipeline(*tools, slug=None, default_route=(), **trigger):
    document = {"format": 1, "slug": slug or f"p-{uuid.uuid4().hex[:10]}", "trigger": trigger, "tools": list(tools)}
    if default_route:
        document["defaultRoute"] = {"flows": {"onProcess": list(default_route)}}
    return document


def schema(*required, **properties):
    members = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
    return {"type": "object", "properties": members, **({"required": list(required)} if required else {})}


ECHO = tool("echo", transform("{{ args }}"))


def resource(name, uri, *steps, **keys):
    return tool(name, *steps, uri=uri, **keys)


def prompt(name, *steps, **keys):
    return tool(name, *steps, **keys)
