"""Adds to a snapshot what is needed to check the tokens of people who have signed in."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from runtime.access.sign_in import Audience, Person, SignIns, token_key
from runtime.gateway.catalog import Snapshot


class Directory(Protocol):
    """People and their consents are the builder's models, so the builder supplies this."""

    def people(self) -> Mapping[str, Person]: ...

    def ended_consents(self) -> frozenset[str]: ...

    def is_live_consent(self, consent_id: str) -> bool: ...


def with_sign_ins(snapshot: Snapshot, directory: Directory) -> Snapshot:
    """It holds everyone, and of the consents only those that have ended, so giving one needs no reload."""
    audiences = {
        slug: Audience(each.pipeline_id, each.project_id, each.trigger.sign_in_grants, each.server.plan.scopes)
        for slug, each in snapshot.releases.items()
        if each.server and each.trigger.sign_in
    }
    if not audiences:
        return snapshot
    key = token_key(snapshot.blank.signer.key)
    return replace(snapshot, sign_ins=SignIns(key, audiences, directory.people(), directory.ended_consents()))


def with_ended_consents(snapshot: Snapshot, directory: Directory) -> Snapshot:
    return replace(snapshot, sign_ins=replace(snapshot.sign_ins, ended_consents=directory.ended_consents()))
