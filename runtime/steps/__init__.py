"""The step interface, which other packages import to add step types. See `docs/custom-steps.md`."""

from runtime.document.hints import Hint
from runtime.steps.base import Reply, Settings, StepContext, StepError, StepType, Text

__all__ = ["Hint", "Reply", "Settings", "StepContext", "StepError", "StepType", "Text"]
