"""The trigger's form over plain HTTP, posted as a browser would post it."""

import re
from html import unescape
from html.parser import HTMLParser

from tests.support.web import submit


class _Dialog(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.fields, self.actions, self.text = {}, {}, ""
        self._open = self._select = None
        self.feed(html[html.find('<div id="dialog"') :] if '<div id="dialog"' in html else "")

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        if tag == "input" and (found.get("type") != "checkbox" or "checked" in found):
            self.fields.setdefault(found["name"], []).append(found.get("value", "on" * ("checked" in found)))
        elif tag == "select":
            self._select = self.fields.setdefault(found["name"], [])
        elif tag in ("textarea", "option", "button"):
            self._open = found | {"text": ""}

    def handle_data(self, data):
        self.text += data
        if self._open:
            self._open["text"] += data

    def handle_endtag(self, tag):
        found = self._open
        if tag == "textarea" and "name" in found:
            self.fields[found["name"]] = [found["text"].removeprefix("\n")]
        elif tag == "option" and "selected" in found:
            self._select.append(found.get("value", found["text"]))
        elif tag == "button":
            self.actions.setdefault(found.get("aria-label", found["text"].strip()), found.get("value"))


class PostedForm:
    """Where several buttons have one label, the first is pressed."""

    def __init__(self, client, slug, tool=None):
        self._client, self._path = client, f"/pipelines/{slug}/trigger"
        self._read(submit(client, f"/pipelines/{slug}/edit", action=f"trigger|{tool}" if tool else "trigger"))

    def _read(self, response):
        dialog = _Dialog(response.text)
        self.response, self.fields, self.actions, self.text = response, dialog.fields, dialog.actions, dialog.text
        if drawn := re.search(r'data-etag="(.*?)"', response.text):
            self._etag = unescape(drawn[1])

    @property
    def is_open(self):
        return bool(self.fields)

    @property
    def upload_command(self):
        return re.search(r'data-command="(upload.*?)"', self.response.text)[1]

    def inputs(self, key):
        """The names of the Input Schema's inputs for one key, such as `name`, from top to bottom."""
        return [name for name in self.fields if re.fullmatch(rf"inputSchema\.\d+\.{key}", name)]

    def values(self, key):
        return [self.fields[name][0] for name in self.inputs(key)]

    def fill(self, name, *values):
        self.fields[name] = list(values)

    def post(self, action):
        return submit(self._client, self._path, **self.fields, action=action, etag=self._etag)

    def send(self, action):
        self._read(self.post(action))
        assert self.response.status_code in (200, 409, 422)

    def press(self, *labels):
        for label in labels:
            self.send(self.actions[label])
