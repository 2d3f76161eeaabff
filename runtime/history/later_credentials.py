"""Whether a step could turn an earlier step's data into a credential, which history must then never have shown."""

import re

from runtime.document.jsontext import Json, as_text
from runtime.document.problems import Path
from runtime.engine.masking.credentials import signs_in, suggests_a_credential
from runtime.engine.plan import StepPlan

# These send credentials only from settings that say so by name. Any other Systems step may hide whatever it reads.
_PLAIN_TYPES = frozenset(("http", "sql", "transaction", "email", "callMcpTool", "generateJwt", "agent"))
_NOT_FROM_STEPS = frozenset(("args", "secrets", "vars", "run", "tool"))
_ALWAYS_HIDDEN = ("caller", "scopedToken")


def may_sign_in_with_earlier_data(step: StepPlan) -> bool:
    if step.type.group != "Systems":
        return False
    return step.type.type not in _PLAIN_TYPES or any(
        _may_hold_a_credential(path, step.written)
        for path, reads in step.reads_by_setting
        if any(read.path[0] not in _NOT_FROM_STEPS and read.path != _ALWAYS_HIDDEN for read in reads)
    )


def _may_hold_a_credential(path: Path, written: Json) -> bool:
    if path[0] == "auth" or path == ("headers",):
        return True
    for key in path:
        written = written[key]
    # The template's own words count, since it may build an object with a member such as `password`.
    names = (*map(str, path), *re.findall(r"[\w-]+", as_text(written)))
    return any(signs_in(name) or suggests_a_credential(name) for name in names)
