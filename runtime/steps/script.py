import importlib
from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import Problem
from runtime.outbound.sandbox import ScriptFailed
from runtime.steps.base import Settings, StepContext, StepError, StepType
from runtime.steps.python_source import read_script


class ScriptSettings(Settings):
    code: Annotated[str, Hint.LITERAL, Hint.PYTHON, Hint.MULTILINE] = Field(
        title="Python", description="It sees args, message, steps, vars and item. Its last expression is the output."
    )


class Script(StepType):
    type = "script"
    label = "Script"
    description = "Runs Python in a sandbox with no files or network."
    keywords = ("code", "python", "function", "javascript", "js", "custom", "program", "run")
    output = "Its last expression. A failure is `script_error`, with the line."
    group = "Data"
    settings = ScriptSettings
    starter = {"code": "message"}
    icon = "code"
    colour = "violet"
    reaches_outside = False
    copies_values = True

    def values_copied(self, context: StepContext) -> JsonObject:
        script, steps = read_script(context.written["code"]), context.names["steps"]
        inputs = {name: context.names.get(name) for name in script.names_used}
        if "message" in inputs:
            inputs["message"] = context.message
        if "steps" in inputs:
            # Each value is copied into the sandbox, so a large one that is not read stays out.
            wanted = steps if script.steps_used is None else script.steps_used
            inputs["steps"] = {name: steps[name] for name in wanted if name in steps}
        return inputs

    async def run(self, settings: ScriptSettings, context: StepContext) -> Json:
        inputs = self.values_copied(context)
        await context.compute(lambda: None, inputs)
        try:
            return await context.outside.sandbox.run(settings.code, inputs, lambda text: context.log("info", text))
        except ScriptFailed as failure:
            raise StepError("script_error", str(failure), {"line": failure.line}) from None

    def check(self, settings: JsonObject) -> Iterable[Problem]:
        if isinstance(code := settings.get("code"), str):
            if (script := read_script(code)).fault:
                yield Problem(("code",), script.fault)
            elif not script.has_result:
                yield Problem(("code",), "The script does not end in an expression, so its output is null.", "warning")

    def warm_up(self, settings: JsonObject) -> None:
        importlib.import_module("pydantic_monty")
