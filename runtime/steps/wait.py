from pydantic import Field

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.wording import duration_in_words
from runtime.steps.base import Settings, StepContext, StepType


class WaitSettings(Settings):
    ms: float = Field(
        ge=0,
        le=limits.WAITING_SECONDS * 1000,
        title="Duration (ms)",
        description="A number or an {{ expression }}. In a tool that runs in the background, up to 30 days.",
    )


class Wait(StepType):
    type = "wait"
    label = "Wait"
    description = "Pauses this call, then passes the message on."
    keywords = ("sleep", "delay", "pause", "timer", "seconds")
    output = "The message, unchanged."
    group = "Logic"
    settings = WaitSettings
    starter = {"ms": 1000}
    icon = "timer"
    colour = "amber"
    reaches_outside = False

    async def run(self, settings: WaitSettings, context: StepContext) -> Json:
        await context.sleep(settings.ms / 1000)
        return context.message

    def summary(self, settings: JsonObject) -> str:
        if isinstance(ms := settings.get("ms"), int | float) and 1000 <= ms <= limits.WAITING_SECONDS * 1000:
            return duration_in_words(ms)
        return f"{as_text(settings['ms'])} ms" if "ms" in settings else ""
