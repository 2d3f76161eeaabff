"""The arguments of a call without their defaults, for `run.sentArgs`."""

from runtime.document.jsontext import Json, parse_json


def without_defaults(prepared: Json, sent: Json) -> Json:
    """Repairs stay, so that what a flow passes on is what its conditions have seen in `args`."""
    if prepared is sent or not isinstance(prepared, dict | list):
        return prepared
    if isinstance(sent, str):  # an object or a list that the model wrote as text
        sent = parse_json(sent.strip())
    if isinstance(prepared, list):
        return [without_defaults(item, original) for item, original in zip(prepared, sent, strict=True)]
    # A null that counted as not sent may have been given its default.
    return {
        key: without_defaults(value, sent[key])
        for key, value in prepared.items()
        if key in sent and (sent[key] is not None or value is None)
    }
