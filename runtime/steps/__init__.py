"""The step interface, which other packages import to add step types. See `docs/custom-steps.md`."""

from runtime.document.hints import Hint
from runtime.document.problems import Problem
from runtime.steps.base import Condition, Reply, Settings, StepContext, StepError, StepType, Text

__all__ = ["Condition", "Hint", "Problem", "Reply", "Settings", "StepContext", "StepError", "StepType", "Text"]
