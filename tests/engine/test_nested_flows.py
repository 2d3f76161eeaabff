"""Random nested flows give what a plain reading of the failure rules says that they should."""

from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.document.jsontext import as_text
from tests.support.documents import container, pipeline, step, throw, tool, transform
from tests.support.engine import call, text_of

numbers = st.integers(0, 9)
leaves = st.one_of(
    numbers.map(lambda n: transform([n, "{{ message }}"])),
    numbers.map(lambda n: step("log", text=str(n), level="debug")),
    numbers.map(lambda n: throw(f"e{n}")),
    st.sampled_from([transform("{{ 1 / 0 }}"), step("respond"), step("call", subflow="shared")]),
)
options = st.sampled_from([{}] * 5 + [{"continueOnError": True}] * 2 + [{"disabled": True}, {"when": "false"}])


def flows_of(steps):
    return st.lists(st.builds(dict.__or__, steps, options), max_size=3)


def containers_of(steps):
    flow = flows_of(steps)
    cases = st.sampled_from(["true", "false"]).map(lambda when: {"cases": [{"when": when, "flow": "case"}]})
    return st.one_of(
        st.builds(container, st.just("block"), onProcess=flow, onException=flow),
        st.builds(container, st.just("choice"), st.none(), cases, case=flow, otherwise=flow),
        st.builds(lambda each: container("forEach", None, {"items": "[1, 2]"}, each=each), flow),
        st.builds(lambda each: container("loop", None, {"while": "index < 1"}, each=each), flow),
        st.builds(lambda attempt: container("retry", None, {"attempts": 2, "delayMs": 0}, attempt=attempt), flow),
        st.builds(container, st.just("parallel"), idle=st.just([]), busy=flow),
    )


flows = flows_of(st.recursive(leaves, containers_of, max_leaves=12))
SHARED = {"onProcess": [step("log", text="in", level="debug"), throw("inner")], "onException": [transform("handled")]}


class Failed(Exception):
    pass


class Responded(Exception):
    pass


def enabled(flow):
    return [each for each in flow if not each.get("disabled")]


def run_flow(flow, message, logs):
    for each in enabled(flow):
        try:
            message = message if "when" in each else run_step(each, message, logs)
        except Failed:
            if not each.get("continueOnError"):
                raise
    return message


def run_step(each, message, logs):
    inner, given = SHARED if each["type"] == "call" else each.get("flows"), each["with"]
    match each["type"]:
        case "transform" if isinstance(given["value"], list):
            return [given["value"][0], message]
        case "transform" if given["value"] == "handled":
            return "handled"
        case "transform" | "throw":
            raise Failed(given.get("code", "expression_error"))
        case "log":
            logs.append(given["text"])
            return message
        case "respond":
            raise Responded(message)
        case "choice":
            return run_flow(inner["case" if given["cases"][0]["when"] == "true" else "otherwise"], message, logs)
        case "forEach":
            return [run_flow(inner["each"], item, logs) for item in (1, 2)]
        case "loop":
            return [first := run_flow(inner["each"], message, logs), run_flow(inner["each"], first, logs)]
        case "parallel":
            return {"idle": message, "busy": run_flow(inner["busy"], message, logs)}
    try:
        return run_flow(inner.get("attempt", inner.get("onProcess")), message, logs)
    except Failed as error:
        if "attempt" in inner:
            return run_flow(inner["attempt"], message, logs)
        if not enabled(inner["onException"]):
            raise
        return run_flow(inner["onException"], str(error), logs)


def expected(on_process, on_exception):
    logs, is_error = [], False
    try:
        try:
            message = run_flow(on_process, {}, logs)
        except Failed as error:
            if not enabled(on_exception):
                raise
            is_error = True
            message = run_flow(on_exception, str(error), logs)
    except Failed as error:
        message, is_error = str(error), True
    except Responded as responded:
        [message] = responded.args
    return as_text(message), is_error, logs


def with_codes_for_errors(flow, handles_errors=False):
    """An error as a message holds the time, so each OnException starts by keeping only the code."""
    steps = [
        each
        | {
            "flows": {
                name: with_codes_for_errors(inner, name == "onException") for name, inner in each["flows"].items()
            }
        }
        if "flows" in each
        else each
        for each in flow
    ]
    return [transform("{{ message.code }}"), *steps] if handles_errors and enabled(flow) else steps


@settings(max_examples=400)
@given(flows.filter(bool), flows)
def test_a_flow_follows_the_failure_rules(on_process, on_exception):
    flow_tool = tool("t", *with_codes_for_errors(on_process), on_exception=with_codes_for_errors(on_exception, True))
    result, trace = call(pipeline(flow_tool) | {"subflows": {"shared": {"flows": SHARED}}})
    text = text_of(result).partition(": Step ")[0]
    assert (text, result.is_error, [line.text for line in trace.logs]) == expected(on_process, on_exception)
    assert all(record.status != "running" and record.finished_at for record in trace.steps)
