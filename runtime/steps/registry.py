"""Every step type: the modules of this package, then those that other packages add."""

import importlib
import inspect
import logging
import pkgutil
from functools import cache
from importlib.metadata import entry_points

import runtime.steps
from runtime.steps.base import StepType

logger = logging.getLogger(__name__)

_GROUPS = ("Systems", "Data", "Logic", "Reply", "Other")


@cache
def step_types() -> dict[str, StepType]:
    found: dict[str, StepType] = {}
    for module_info in pkgutil.iter_modules(runtime.steps.__path__, "runtime.steps."):
        for _, member in inspect.getmembers(importlib.import_module(module_info.name), inspect.isclass):
            if issubclass(member, StepType) and not inspect.isabstract(member):
                found[member.type] = member()
    for entry_point in entry_points(group="toolrail.steps"):
        try:
            step_type = entry_point.load()()
            _check_declaration(step_type, found)
        except Exception:
            # A broken package must not take down the pipelines that do not use it.
            logger.exception("The step type %s could not be loaded.", entry_point.value)
        else:
            found[step_type.type] = step_type
    return found


def step_types_in_order() -> list[StepType]:
    return sorted(step_types().values(), key=lambda step_type: (_GROUPS.index(step_type.group), step_type.label))


def _check_declaration(step_type: object, found: dict[str, StepType]) -> None:
    if not isinstance(step_type, StepType):
        raise TypeError("It is not a StepType.")
    if missing := [name for name in ("type", "label", "description", "settings") if not hasattr(step_type, name)]:
        raise TypeError(f"It does not declare {', '.join(missing)}.")
    if step_type.group not in _GROUPS:
        raise TypeError(f"Its group is not one of {', '.join(_GROUPS)}.")
    if step_type.type in found:
        raise TypeError(f"The type {step_type.type} is taken.")
