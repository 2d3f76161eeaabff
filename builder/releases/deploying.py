import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

from django.db import transaction

from builder.differences.access import loosenings
from builder.differences.contracts.operations import BrokenOperation, broken_operations
from builder.differences.parts import difference
from builder.differences.safeguards import loosened_safeguards
from builder.differences.summary import counted_kinds, operations_in_words, summary_of
from builder.edits import EditRefused
from builder.pipelines import audit, changes, drafts, known_drafts
from builder.pipelines.checks import check
from builder.pipelines.masking_tests import has_only_been_masked
from builder.pipelines.parsed import document_in, draft_of, release_of
from builder.pipelines.permissions import pipelines_in
from builder.releases.deploy_gate import require_passing
from builder.releases.undeployed import UndoneRestore, undone_restore
from runtime.document.jsontext import JsonObject
from runtime.document.model import Trigger
from runtime.document.problems import Problem
from runtime.document.saved_tests import has_tests
from runtime.document.shape import read_document, write_document
from runtime.saved_tests.verdicts import Verdict
from runtime.store.models import Pipeline, Project, Release
from runtime.store.notices import announce_change

STILL_PAUSED = "The pipeline is still paused, so its URL answers 503 until you resume it."
# A deploy's `agreed` is one of these, or the `stamp` of the question that the person has said yes to.
ANY_BREAK = None
NO_BREAK = ""
_OPEN_TO = {
    "anyone": "open to anyone",
    "internal": "open to internal networks",
    "machine": "open to this machine",
    "nobody": "on no gateway",
}


@dataclass(frozen=True)
class Deployment:
    release: Release
    created: bool  # False if the same document was already live
    warnings: list[Problem]
    replaced: Release | None = None
    loosenings: list[str] = field(default_factory=list)  # of access, against that release
    broken: list[BrokenOperation] = field(default_factory=list)  # of that release
    tests_passed: int = 0

    @property
    def slug(self) -> str:
        return self.release.pipeline.slug

    @cached_property
    def weakened(self) -> list[str]:
        """Those of `loosenings` that concern an Ask, an Approval or an idempotency key."""
        return list(loosened_safeguards(release_of(self.replaced), release_of(self.release))) if self.replaced else []

    @property
    def paused(self) -> bool:
        return self.release.pipeline.paused_at is not None

    @property
    def outcome(self) -> str:
        """For the person who pressed Save."""
        done = "Saved." if self.created else "Nothing has changed."
        if count := self.tests_passed:
            done += f" {count:,} test{'' if count == 1 else 's'} passed."
        number = self.release.number
        return (
            f"{done} Release {number} is ready. {STILL_PAUSED}" if self.paused else f"{done} Release {number} is live."
        )


class UndeployedDraft(Exception):
    pass


class LoosensAccess(Exception):
    pass


class BreaksClients(Exception):
    def __init__(self, slug: str, live: Release, text: str, broken: list[BrokenOperation]) -> None:
        count = sum(len(tool.breaks) for tool in broken)
        super().__init__(f"{count:,} change{'' if count == 1 else 's'} can break clients of {live}.")
        self.slug, self.live, self.broken = slug, live, broken
        self.stamp = _stamp(live, text)


class WeakeningNotAllowed(Exception):
    """For a program, which cannot be asked and has to say so beforehand."""

    def __init__(self, weakened: list[str]) -> None:
        super().__init__(" ".join(weakened))
        self.weakened = weakened


class WeakensSafeguards(Exception):
    """One yes answers this and `breaks` together."""

    def __init__(self, pipeline: Pipeline, live: Release, weakened: list[str]) -> None:
        super().__init__(" ".join(weakened))
        self.live, self.weakened, self.breaks = live, weakened, _draft_breaks(pipeline, live)


class UndoesRestore(Exception):
    """One yes answers this, `weakened` and `breaks` together."""

    def __init__(self, pipeline: Pipeline, live: Release, undone: UndoneRestore, weakened: list[str]) -> None:
        super().__init__(f"The draft still has changes from {undone.base} that {live} took out.")
        self.live, self.undone, self.stamp = live, undone, _stamp(live, pipeline.draft)
        self.weakened, self.breaks = weakened, _draft_breaks(pipeline, live)


def _draft_breaks(pipeline: Pipeline, live: Release) -> BreaksClients:
    return BreaksClients(pipeline.slug, live, pipeline.draft, broken_operations(release_of(live), draft_of(pipeline)))


def deploy(pipeline: Pipeline, etag: str, author: str, agreed: str) -> Deployment:
    """For Save. Raises InvalidDocument, FailingTests, UndoesRestore, WeakensSafeguards or BreaksClients."""
    _run_tests_first(pipeline, etag)
    with transaction.atomic():
        pipeline = drafts.lock(pipeline, etag)
        if (live := pipeline.live) and agreed != _stamp(live, pipeline.draft):
            weakened = list(loosened_safeguards(release_of(live), draft_of(pipeline)))
            if undone := undone_restore(pipeline):
                _checked(pipeline)
                raise UndoesRestore(pipeline, live, undone, weakened)
            if weakened:
                _checked(pipeline)
                raise WeakensSafeguards(pipeline, live, weakened)
        return _deploy_locked(pipeline, author, agreed)


def deploy_for_program(
    pipeline: Pipeline, etag: str | None, author: str, agreed: str | None, *, only_as_left: bool, may_weaken: bool
) -> Deployment:
    """`only_as_left` refuses a draft that someone else has changed since the author's own edits."""
    _run_tests_first(pipeline, etag)
    with transaction.atomic():
        pipeline = drafts.lock(pipeline, etag)
        if only_as_left and pipeline.has_undeployed_changes and (left := known_drafts.overtaken_at(pipeline, author)):
            others = {change.author for change in changes.since(pipeline, [left])[0]} | {pipeline.edited_by}
            raise EditRefused(
                f"Nothing was deployed, because {', '.join(sorted(others - {author})) or 'someone else'} changed the "
                "draft after you did. To deploy it as it is now, GET it and send its ETag in If-Match."
            )
        return _unless_weakening(_deploy_locked(pipeline, author, agreed), may_weaken)


def _unless_weakening(deployment: Deployment, may_weaken: bool) -> Deployment:
    """Call it inside the deploy's transaction, which the refusal then rolls back."""
    if not may_weaken and deployment.weakened:
        raise WeakeningNotAllowed(deployment.weakened)
    return deployment


def _run_tests_first(pipeline: Pipeline, etag: str | None) -> None:
    """Tests can take seconds, so they run before the lock. Under it, those that have passed do not run again."""
    if has_tests(document_in(pipeline.draft)) and etag in (None, pipeline.etag):
        _checked(pipeline)


def _stamp(live: Release, text: str) -> str:
    return hashlib.sha256(f"{live.pk} {text}".encode()).hexdigest()[:32]


@transaction.atomic
def restore(pipeline: Pipeline, number: int, author: str, agreed: str | None, *, may_weaken: bool) -> Deployment:
    pipeline = drafts.lock(pipeline)
    wanted = pipeline.releases.get(number=number)
    warnings = _warnings_or_refusal(pipeline, read_document(wanted.text))
    if not pipeline.has_undeployed_changes:
        pipeline = drafts.revert(pipeline, wanted, author, f"restoring release {number}")
    release = Release(text=wanted.text, ids=wanted.ids, restored_from=number)
    return _unless_weakening(_release(release, pipeline, author, warnings, agreed), may_weaken)


@transaction.atomic
def restore_if_agreed(pipeline: Pipeline, number: int, author: str, instead_of: str) -> Deployment:
    """`instead_of` is the number of the release that was live when the person was asked, if they were."""
    pipeline = drafts.lock(pipeline)
    live, wanted = pipeline.live, pipeline.releases.get(number=number)
    was_asked = live is not None and str(live.number) == instead_of
    if live and not was_asked and loosenings(release_of(live), release_of(wanted)):
        raise LoosensAccess
    return restore(pipeline, number, author, ANY_BREAK if was_asked else NO_BREAK, may_weaken=True)


@transaction.atomic
def discard_draft(pipeline: Pipeline, etag: str | None, author: str) -> Pipeline:
    """Makes the draft the live release again, as an edit that can be undone."""
    pipeline = drafts.lock(pipeline, etag)
    if (live := pipeline.live) is None:
        raise EditRefused("This pipeline has no release to go back to.")
    if pipeline.has_undeployed_changes:
        pipeline = drafts.revert(pipeline, live, author, "discarding the draft")
        audit.record(author, "discarded draft", pipeline.slug, f"back to {live}", project=pipeline.project)
    return pipeline


@transaction.atomic
def apply(
    project: Project, document: JsonObject, author: str, force: bool = False, verdicts: list[Verdict] | None = None
) -> Deployment:
    """For commands: makes the document the draft and the live release. With `verdicts`, its tests are not run again."""
    slug, text = document["slug"], write_document(document)
    existing = pipelines_in(project).select_for_update().filter(slug=slug).first()
    pipeline = existing or drafts.create(project, document, author)
    if pipeline.has_undeployed_changes and pipeline.draft != text and not force:
        if pipeline.live and pipeline.live.text == text:
            return Deployment(pipeline.live, False, _warnings_or_refusal(pipeline, document))
        if not has_only_been_masked(pipeline):
            raise UndeployedDraft(f"The draft of {slug} has changes by {pipeline.edited_by} that are not deployed.")
    return _deploy_locked(drafts.replace(pipeline, None, document, author), author, ANY_BREAK, verdicts)


def _deploy_locked(
    pipeline: Pipeline, author: str, agreed: str | None, verdicts: list[Verdict] | None = None
) -> Deployment:
    warnings, tests_passed = _checked(pipeline, verdicts)
    known_drafts.forget(pipeline, author)
    if pipeline.live and not pipeline.has_undeployed_changes:
        return Deployment(pipeline.live, False, warnings)
    release = Release(text=pipeline.draft, ids=pipeline.draft_ids)
    return replace(_release(release, pipeline, author, warnings, agreed), tests_passed=tests_passed)


def _checked(pipeline: Pipeline, verdicts: list[Verdict] | None = None) -> tuple[list[Problem], int]:
    """The draft's warnings, and how many of its tests passed."""
    draft, live = document_in(pipeline.draft), document_in(pipeline.live.text) if pipeline.live else None
    return _warnings_or_refusal(pipeline, draft), require_passing(draft, live, verdicts)


def _warnings_or_refusal(pipeline: Pipeline, document: JsonObject) -> list[Problem]:
    compiled = check(pipeline.project, document)
    compiled.require_plan()
    return compiled.problems


def _broken_if_agreed(pipeline: Pipeline, release: Release, agreed: str | None) -> list[BrokenOperation]:
    if (live := pipeline.live) is None:
        return []
    broken = broken_operations(release_of(live), release_of(release))
    if (
        broken
        and agreed is not ANY_BREAK
        and agreed != (question := BreaksClients(pipeline.slug, live, release.text, broken)).stamp
    ):
        raise question
    return broken


def _release(
    release: Release, pipeline: Pipeline, author: str, warnings: list[Problem], agreed: str | None
) -> Deployment:
    """Numbers and saves a release that has only its content so far, and makes it the live one."""
    broken = _broken_if_agreed(pipeline, release, agreed)
    release.pipeline, release.created_by = pipeline, author
    release.number = (pipeline.releases.values_list("number", flat=True).first() or 0) + 1
    former, new = release_of(pipeline.live), release_of(release)
    first = f"First release, with {operations_in_words(new.document)}"
    release.summary = summary_of(difference(former, new)) if pipeline.live else first
    release.save()
    replaced, pipeline.live = pipeline.live, release
    pipeline.save(update_fields=["live"])
    origin = f", restoring release {release.restored_from}" if release.restored_from else ""
    trigger = Trigger.model_validate(new.document["trigger"])
    access = (" or " if trigger.access_mode == "any" else ", ").join(trigger.switches_on) or _OPEN_TO[trigger.open_to]
    breaking = f"; breaking changes to {counted_kinds(each.kind for each in broken)}" if broken else ""
    detail = f"{release}{origin}; access: {access}{breaking}"
    audit.record(author, "deployed", pipeline.slug, detail, project=pipeline.project)
    announce_change()
    return Deployment(release, True, warnings, replaced, loosenings(former, new), broken)
