"""Notes in each recording the request that it answered, and finds the requests that have changed since.

A request is noted from a frozen replay, in which the clock stands still and every UUID and secret is the same. So a
Wait or a `uuid()` that is added elsewhere changes no request, while asking for 30 days instead of 7 does.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

from runtime.document.jsontext import Json, JsonObject, as_text, compact_json, load_json, sorted_json
from runtime.document.numbers import with_leaves
from runtime.document.problems import shorten
from runtime.document.saved_tests import SavedTest
from runtime.engine.masking.masker import MASK, Masker
from runtime.expressions.values import ABSENT
from runtime.saved_tests.hiding import hidden_like_history
from runtime.saved_tests.recordings import Place
from runtime.saved_tests.replay import UNKNOWN_VARIABLE, Played, Replayed, Replayer
from runtime.saved_tests.requests import Asked, digest_of, may_write
from runtime.saved_tests.results import Difference, differences
from runtime.saved_tests.subject import Subject
from runtime.steps.files import zip_described

_MOST_DIFFERENCES = 5
_SHORTEST_VARIABLE = 4  # a shorter value is as likely to be part of some other word
# A setting that takes more than its share is noted by its digest, so that a long loop cannot fill the document.
_BYTES_PER_TEST = 512 * 1024
_BYTES_PER_SETTING = (256, 16 * 1024)
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_DIGEST_SHOWN = 16
_NOT_INSIDE_A_WORD = r"(?:(?<!\w)|(?!\w))"
_VARIABLE = re.compile(r"\{\{ vars\.(\w+) \}\}")


@dataclass(frozen=True)
class ChangedRequest:
    place: Place
    differences: tuple[Difference, ...]  # the first ones

    @property
    def headline(self) -> str:
        return f"The recording of the step {self.place} is for another request than the step now sends."

    def __str__(self) -> str:
        changes = ("{} was {}, and is now {}.".format(each.place, *each.shown) for each in self.differences)
        return " ".join([self.headline, *changes])


def with_requests_noted(replayer: Replayer, subject: Subject, source: JsonObject, secrets: Masker) -> JsonObject:
    if not (recorded := list(source.get("recorded", []))):
        return source
    test, (least, most) = SavedTest.model_validate(source), _BYTES_PER_SETTING
    room = min(max(_BYTES_PER_TEST // len(recorded), least), most)
    # The frozen replay has the last word. It may miss a step, as in a loop that waits for the time to pass.
    for replayed in (usual := replayer.replay(subject, test), replayer.replay(subject, test, is_frozen=True)):
        for played in reversed(replayed.played.values()):
            request = request_in(replayed, played.asked)
            shown = _with_variables_named(secrets.value(request), test.variables)
            request = {
                key: digest_of(value) if len(compact_json(value)) > room else shown[key]
                for key, value in request.items()
            }
            recording = recorded[played.position]
            # For a reader, the request comes before its answer.
            first = {key: recording[key] for key in ("step", "turns") if key in recording} | {"request": request}
            recorded[played.position] = first | {key: value for key, value in recording.items() if key not in first}
    for played in reversed(usual.played.values()):
        if may_write(played.asked.request):
            recorded[played.position] = with_answers_before(recorded[played.position], played.answers_before)
    return source | {"recorded": recorded}


def with_answers_before(recording: JsonObject, count: int) -> JsonObject:
    others = {key: value for key, value in recording.items() if key != "answersBefore"}
    return others | {"answersBefore": count} if count else others


def early_writes(test: SavedTest, replayed: Replayed) -> dict[int, int]:
    """By the position of each recording whose write no longer waits for an answer: how many it does wait for."""
    return {
        played.position: played.answers_before
        for played in reversed(replayed.played.values())
        if played.answers_before < test.recorded[played.position].answers_before
    }


def changed_requests(replayer: Replayer, subject: Subject, test: SavedTest, replayed: Replayed) -> list[ChangedRequest]:
    """The first of each step."""
    frozen = cache(partial(replayer.replay, subject, test, is_frozen=True))

    def changes_in(replay: Replayed, played: Played) -> tuple[Difference, ...]:
        # A test from an earlier release holds a zip's own bytes.
        noted = _with_texts(test.recorded[played.position].request, zip_described)
        sent = request_in(replay, played.asked)
        expand = partial(_with_texts, change=partial(_with_variables_filled_in, test.variables))
        return tuple(islice(request_differences(expand(noted), sent, expand), _MOST_DIFFERENCES))

    changed: dict[str, ChangedRequest] = {}
    times = Counter(played.position for played in replayed.played.values())
    for key, played in replayed.played.items():
        recording = test.recorded[played.position]
        if played.place.step in changed or recording.request is None:
            continue
        # Most requests hold no time or UUID, and then one replay is enough.
        if (found := changes_in(replayed, played)) and key in frozen().played:
            found = changes_in(frozen(), frozen().played[key])
        # A failure may be tried again, but a write that succeeded was recorded each time that it was made.
        if not found and times[played.position] > 1 and may_write(recording.request) and not recording.error:
            found = (Difference(("times",), 1, times[played.position]),)
        if found:
            changed[played.place.step] = ChangedRequest(played.place, found)
    return list(changed.values())


def unsent_requests(test: SavedTest, replayed: Replayed) -> list[int]:
    """The positions of the recordings whose requests are no longer made. One attempt fewer is no such change."""
    used = {played.position for played in replayed.played.values()}
    noted = {
        position: (recording.step, sorted_json(recording.request))
        for position, recording in enumerate(test.recorded)
        if recording.request is not None and not recording.unfinished and not recording.answer
    }
    sent = {request for position, request in noted.items() if position in used}
    return [position for position, request in noted.items() if request not in sent]


def unasked_questions(test: SavedTest, replayed: Replayed) -> list[int]:
    """The positions of the answers that were not asked for. A question that got none may never have been reached."""
    used = {played.position for played in replayed.played.values()}
    return [
        position
        for position, each in enumerate(test.recorded)
        if each.answer and position not in used and (each.request or each.answer.outcome != "unanswered")
    ]


def request_in(replayed: Replayed, asked: Asked) -> JsonObject:
    """As plain JSON, and masked wherever history would hide a value."""
    masked = load_json(compact_json(hidden_like_history(Masker(), replayed.trace, asked.request)))
    request: JsonObject = _with_texts(masked, zip_described)
    return request


def request_differences(
    noted: JsonObject, sent: JsonObject, expand: Callable[[Json], Json] = lambda value: value
) -> Iterator[Difference]:
    """A mask, on either side, stands for anything, and a digest for its value."""
    digested = {key for key, value in noted.items() if key in sent and _DIGEST.fullmatch(as_text(value))}
    sent = {key: digest_of(value) if key in digested else expand(value) for key, value in sent.items()}
    for difference in differences(noted, sent):
        one, other = difference.expected, difference.actual
        if one is ABSENT or other is ABSENT or not (_fits(one, other) or _fits(other, one)):
            yield Difference(difference.path, _in_short(one), _in_short(other))


def _in_short(value: Json) -> Json:
    return shorten(value, _DIGEST_SHOWN) if isinstance(value, str) and _DIGEST.fullmatch(value) else value


def _fits(masked: Json, value: Json) -> bool:
    if not isinstance(masked, str):
        return False
    if _DIGEST.fullmatch(masked):
        return masked == digest_of(value)
    (first, *rest), text = masked.split(MASK), as_text(value)
    # With as many masks on each side, they hide the same things, and `***/orders` is not `***/v2/orders`.
    if not rest or len(rest) == text.count(MASK):
        return False
    *middle, last = rest
    at = len(first)
    for part in middle:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return text.startswith(first) and text[at:].endswith(last)


def _with_variables_named(request: JsonObject, variables: Mapping[str, str]) -> JsonObject:
    """So that the note holds for whatever values the test is given."""
    names = {value: name for name, value in variables.items() if len(value) >= _SHORTEST_VARIABLE and value != MASK}
    if not names:
        return request
    any_value = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    values = re.compile(f"{_NOT_INSIDE_A_WORD}(?:{any_value}){_NOT_INSIDE_A_WORD}")
    named: JsonObject = _with_texts(request, partial(values.sub, lambda found: f"{{{{ vars.{names[found[0]]} }}}}"))
    return named


def _with_variables_filled_in(variables: Mapping[str, str], text: str) -> str:
    return _VARIABLE.sub(lambda found: variables.get(found[1], UNKNOWN_VARIABLE + found[1]), text)


def _with_texts(value: Json, change: Callable[[str], str]) -> Json:
    return with_leaves(value, lambda leaf: change(leaf) if isinstance(leaf, str) else leaf)
