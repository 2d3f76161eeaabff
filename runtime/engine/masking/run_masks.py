"""What one run has learned to hide, and from whom."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from runtime.document.jsontext import Json, JsonObject, as_text, compact_json
from runtime.document.numbers import with_leaves
from runtime.document.problems import Path
from runtime.engine.masking.answer_headers import AnswerHeaders
from runtime.engine.masking.credentials import (
    cookies_in,
    credentials_in,
    looks_random,
    names_a_credential,
    signs_in,
    suggests_a_credential,
    without_scheme,
)
from runtime.engine.masking.encodings import escaped_forms, from_base64
from runtime.engine.masking.hidden_texts import LONG_SECRET, SHORTEST, HiddenTexts
from runtime.engine.masking.marks import Marks, texts_in
from runtime.engine.masking.masker import Masker
from runtime.engine.masking.script_inputs import ScriptInputs
from runtime.engine.masking.sensitive import Keyed
from runtime.expressions.templates import require_bounded

if TYPE_CHECKING:
    from runtime.engine.plan import StepPlan
    from runtime.expressions.reads import Read

_MOST_FETCHED = 1_000  # more are a table's data, and each is looked for in every request


class RunMasks:
    def __init__(self, installation: Masker | None = None, arguments: Json = None) -> None:
        self._from_everyone = HiddenTexts()  # the secrets that it read, and what it made of them and sent
        self._from_history = HiddenTexts()  # and from logs and errors, but not from a successful reply
        self.history = Masker(base=installation, of_run=(self._from_everyone, self._from_history))
        self.too_short: set[Keyed] = set()  # sensitive values that are hidden only under the same key
        self._arguments = arguments
        self._secrets: set[str] = set()  # that it has read
        self._fetched: set[str] = set()  # what other systems have sent it under a credential's key
        self._derived: set[str] = set()  # credentials that it has sent, and that may have been made of a secret
        self._minted: set[str] = set()
        self._has_passed_on_a_short_secret = False
        self._data_in_files: set[str] = set()  # short secrets that a file holds both as such and as ordinary data
        self._has_put_a_secret_in_a_file = False
        self._marked_errors: dict[str, str] = {}  # by their text, since a replay gives each container a copy

    @property
    def reply(self) -> Masker:
        return Masker(of_run=[self._from_everyone])

    @property
    def errors(self) -> Masker:
        return Masker(of_run=(self._from_everyone, self._from_history))

    @cached_property
    def headers(self) -> AnswerHeaders:
        return AnswerHeaders()

    def read(self, secret: str) -> None:
        if secret not in self._secrets:
            self._secrets |= {secret, secret.strip()}
            self._from_everyone.add_secret(secret)

    def secrets_in(self, json_text: str) -> list[str]:
        """Those of the texts that are hidden from everyone which the value may hold, in some encoding."""
        if not self.reply.finds_any_in(json_text):
            return []
        return sorted(each for each in self._secrets | self._derived if Masker([each]).finds_any_in(json_text))

    def hide(self, text: str) -> None:
        """From history, logs and errors. A secret that the run has read is left to the rules for secrets."""
        if text not in self._secrets:
            self._from_history.add(text, whole_word=len(text) < LONG_SECRET)

    def hide_credential(self, credential: str) -> None:
        """Hides a connection's credential, or a token that was fetched for one, from everyone."""
        for text in {credential, without_scheme(credential)} - self._secrets:
            self.read(text)
            if len(text) < LONG_SECRET and looks_random(text):
                self._from_everyone.add(text, whole_word=True)

    def hide_minted(self, token: str) -> None:
        """It is the flow's to give to its caller, even once it has been sent elsewhere."""
        self._minted.add(token)
        self.hide(token)

    def hide_sent(self, credential: str) -> None:
        """From the reply too, if it can have been made of a secret: the caller's own is no news to the caller."""
        self.hide(credential)
        if not self._secrets or credential in self._secrets or credential in self._minted:
            return
        if compact_json(credential)[1:-1] not in self._arguments_text:
            self._derived.add(credential)
            self._from_everyone.add_secret(credential)
            if len(credential) < LONG_SECRET and looks_random(credential):
                self._from_everyone.add(credential, whole_word=True)

    def hide_sensitive(self, values: Iterable[Keyed]) -> None:
        for key, value in values:
            if isinstance(value, bool) or len(text := as_text(value)) < SHORTEST:
                self.too_short.add((key, value))
            else:
                self._from_history.add(text)

    def hide_credentials_in(self, value: Json, most_members: int | None = None, are_fetched: bool = False) -> None:
        """So that they stay hidden when a later step passes them on under another name."""
        for key, text in credentials_in(value, most_members):
            self.hide(credential := without_scheme(text))
            if are_fetched and looks_random(credential) and len(self._fetched) < _MOST_FETCHED:
                self._fetched.add(credential)
            for name, cookie in cookies_in(key, text) if key.lower().endswith("cookie") else ():
                if _may_open_a_session(name, cookie):
                    self.hide(cookie)

    def follow_settings(self, step: "StepPlan", names: Mapping[str, Json], settings: JsonObject) -> JsonObject:
        """Gives the filled-in settings back, with the short secrets in them marked."""
        if not self._secrets:
            return settings
        if step.type.reaches_outside:
            for credential in self._credentials_sent(step, settings):
                self.hide_sent(credential)
            self._note_names_of_short_secrets(settings)
        if self._from_everyone.short_secrets:
            for path, reads in step.reads_by_setting:
                self._mark(step, *_place_of(path, step.written, settings), reads, names)
        return self.without_marked(settings) if step.type.ends_flow else settings

    def without_marked(self, value: Json) -> Json:
        """For what is about to become a reply, and so to lose the identity by which marks are known."""
        return self._marks.masked(value) if self._from_everyone.marks else value

    @property
    def follows_scripts(self) -> bool:
        return self._has_passed_on_a_short_secret or self._has_put_a_secret_in_a_file

    def script_inputs(self, sources: Json) -> ScriptInputs:
        """`sources` are its code and the values that it is given."""
        secrets = self._all_forms(self._marks.secrets_copied_in(sources))
        return ScriptInputs(self._from_everyone, secrets, set(self._marks.data_in(sources)))

    def follow_script(self, inputs: ScriptInputs, output: Json) -> Json:
        secrets, data = inputs.secrets, inputs.data
        if not secrets and not self._has_put_a_secret_in_a_file:
            return output
        inputs.note_words_made(output)
        output = with_leaves(
            output, lambda leaf: leaf if leaf in data else self._with_base64_marked(leaf, secrets, inside_words=False)
        )
        return self._marks.marked([output], secrets, data=data)[0] if secrets else output

    def _is_also_data(self, secrets: set[str], data: Iterable[str]) -> bool:
        """In any letter case, since the flow may change that."""
        texts = (text.casefold() for each in data for text in (each, from_base64(each)))
        folded = {each.casefold() for each in secrets}
        return not self._data_in_files.isdisjoint(secrets) or any(each in text for text in texts for each in folded)

    def short_secrets_in(self, settings: Json) -> set[str]:
        """Those that an expression put there, in each of their forms."""
        return self._all_forms(self._marks.secrets_in(settings)) if self._has_passed_on_a_short_secret else set()

    def _all_forms(self, held: set[str]) -> set[str]:
        if not held:
            return set()
        secrets = {each for each in self._from_everyone.short_secrets if held & escaped_forms(each)}
        return {form for each in secrets for form in escaped_forms(each)}

    def follow_unpacking(self, settings: Json, secrets: set[str], output: Json) -> Json:
        """Marks the pieces of a text that held these short secrets."""
        rest = compact_json(self._marks.masked(settings))
        is_also_data = any(each in rest or each in self._data_in_files for each in secrets)
        return self._marks.marked([output], secrets, inside_words=not is_also_data)[0]

    def follow_packing(self, settings: Json, file: Json) -> Json:
        """An XML file keeps its secrets, since it may be a request that needs them. Readers get a masked copy."""
        if not self._secrets or not isinstance(file, dict) or file.get("mimeType") != "application/xml":
            return file
        rest, held = compact_json(self._marks.masked(settings)), self.short_secrets_in(settings)
        if not held and not self.reply.finds_any_in(rest):
            return file
        self._data_in_files |= {each for each in held if each in rest}
        return file | {"data": self._with_base64_marked(file.get("data"), held)}

    def _with_base64_marked(self, value: Json, secrets: set[str], inside_words: bool = True) -> Json:
        """If it is a text in base64 that holds a secret, a copy that is shown as the base64 of the masked text."""
        if not isinstance(value, str) or id(value) in self._from_everyone.marks or not (text := from_base64(value)):
            return value
        inside_words &= self._data_in_files.isdisjoint(secrets)
        if (shown := self.reply.text(self._marks.marked([text], secrets, inside_words)[0])) == text:
            return value
        self._from_everyone.add_exactly(value)  # for a copy inside a longer text
        self._has_put_a_secret_in_a_file = True
        return self._marks.copy_shown_as(value, base64.b64encode(shown.encode()).decode(), secrets)

    def follow_error(self, step: "StepPlan", message: str) -> str:
        """An OnException can make an error's message part of a successful reply."""
        if not (secrets := self._from_everyone.short_secrets):
            return message
        if message in self._marked_errors:
            return self._marked_errors[message]
        reads_secret = any(read.path[0] == "secrets" for read in step.reads)
        if not reads_secret and not self._has_passed_on_a_short_secret:
            return message
        is_own_text = reads_secret and not step.type.reaches_outside
        marked: str = self._marks.marked(message, secrets) if is_own_text else self._marks.marked([message], secrets)[0]
        if marked is not message:
            self._marked_errors[message], self._has_passed_on_a_short_secret = marked, True
        return marked

    @cached_property
    def _marks(self) -> Marks:
        return Marks(self._from_everyone)

    @cached_property
    def _arguments_text(self) -> str:
        return compact_json(self._arguments)

    def _mark(
        self, step: "StepPlan", holder: Json, key: str | int, reads: "tuple[Read, ...]", names: Mapping[str, Json]
    ) -> None:
        if holder is None:
            return
        held: set[str] = set()
        for read in reads:
            if read.path[0] == "secrets":
                value = _value_at(read.path, names)
                texts = value.values() if isinstance(value, Mapping) else [value]
                held |= {text.strip() for text in texts if isinstance(text, str)} & self._from_everyone.short_secrets
            elif self._has_passed_on_a_short_secret and (value := _value_at(read.path, names)) is not holder[key]:
                held |= self._marks.secrets_in(value, is_final=read.path not in (("steps",), ("workflow",)))
        if held:
            forms = {form for each in held for form in escaped_forms(each)}
            value = self._with_base64_marked(holder[key], forms)
            holder[key] = self._marks.marked(value, forms)
            # What is left inside words is data only if the template or what it read had such data.
            if any(form in text for text in texts_in(self._marks.masked(holder[key])) for form in forms):
                sources = [step.written, *(_value_at(read.path, names) for read in reads if read.path[0] != "secrets")]
                if not self._is_also_data(forms, self._marks.data_in(sources)):
                    holder[key] = self._marks.marked(value, forms, inside_words=True)
            self._has_passed_on_a_short_secret |= not step.type.reaches_outside

    def _credentials_sent(self, step: "StepPlan", settings: JsonObject) -> Iterator[str]:
        made_of_secrets = {path for path, reads in step.reads_by_setting if any(r.path[0] == "secrets" for r in reads)}
        for group, members in settings.items():
            for key, text in members.items() if isinstance(members, dict) else [(group, members)]:
                if not isinstance(text, str):
                    continue
                if group == "headers" and key.lower() == "cookie":
                    yield from self._session_cookies(text)
                    continue
                # Elsewhere it may be a password that the flow made for its caller, unless it comes of a secret.
                if (
                    (group == "headers" and signs_in(key))
                    or (group, key) == ("auth", "token")
                    or ((group, key) in made_of_secrets and suggests_a_credential(key))
                    or ((group,) in made_of_secrets and names_a_credential(key))
                ):
                    yield without_scheme(text)
        # A SQL step that binds a token stores it, and signs in with its connection.
        if self._fetched and not step.secrets_named:
            require_bounded(settings)
            sent = compact_json(settings)
            yield from (each for each in list(self._fetched) if any(form in sent for form in escaped_forms(each)))

    def _note_names_of_short_secrets(self, settings: JsonObject) -> None:
        """So that an echo of ?appid=k9x2m4p7 is masked. A word that was sent as ?tenant=acme comes back as data."""
        for secret in filter(looks_random, self._secrets & self._from_everyone.short_secrets):
            names = re.findall(rf"([\w.-]+)={re.escape(secret)}", as_text(settings.get("url", "")))
            for members in settings.values():
                names += (key for key, text in members.items() if text == secret) if isinstance(members, dict) else ()
            self._from_everyone.sent_under.update(name.lower() for name in names)

    def _session_cookies(self, header: str) -> Iterator[str]:
        for name, value in cookies_in("cookie", header):
            is_from_secret = any(value in secret for secret in self._secrets)
            if suggests_a_credential(name) or (is_from_secret and _may_open_a_session(name, value)):
                yield value


def _may_open_a_session(name: str, value: str) -> bool:
    """Not a preference, such as theme=dark."""
    return len(value) >= LONG_SECRET or looks_random(value) or suggests_a_credential(name)


def _place_of(path: Path, written: Json, filled: Json) -> tuple[Json, str | int]:
    """The container and key of a template's value, or of the list around it if an absent item has moved it."""
    holder, key = None, path[0]
    for part in path:
        if isinstance(part, int) and len(filled) != len(written):
            break
        if isinstance(part, str) and part not in filled:
            return None, part
        holder, key, written, filled = filled, part, written[part], filled[part]
    return holder, key


def _value_at(path: Path, names: Mapping[str, Json]) -> Json:
    value: Json = names
    for key in path:
        try:
            value = value[str(key) if value is names.get("workflow") else key]
        except (LookupError, TypeError):
            return None
    return dict(value) if path == ("steps",) else value
