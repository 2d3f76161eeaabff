import itertools
import random

import pytest

from runtime.document.uri_templates import BadUri, parse_uri, shared_uri, variables_in
from tests.support.documents import pipeline, prompt, resource, step
from tests.support.engine import problems_of

TEXT = step("transform", value="text")


def errors(**members):
    return [str(each) for each in problems_of(pipeline() | members) if each.severity == "error"]


@pytest.mark.parametrize(
    ("uri", "advice"),
    [
        ("", "starts with a scheme"),
        ("policy.md", "starts with a scheme"),
        ("{scheme}://a", "starts with a scheme"),
        ("orders://{id", "Unclosed"),
        ("orders://id}", "A } has no {"),
        ("orders://{}", "not a URI template"),
        ("orders://{{ id }}", "single braces"),
        ("orders://{order id}", "not a URI template"),
        ("orders://{a}{b}", "not a URI template"),
        ("orders://{id}/{id}", "not a URI template"),
        ("orders://{id:3}", "not a URI template"),
        ("files://x{/path*}", "write {+path}"),
        ("docs://refund policy", "Write %20"),
        ("docs://café", "Write %C3%A9"),
        ("docs://100%", "Write %25"),
        ("docs://{id}/" + "a" * 256, "longer than 256"),
    ],
)
def test_a_malformed_uri_is_refused_on_save(uri, advice):
    [error] = errors(resources=[resource("r", uri, TEXT)])
    assert error.startswith("resources[0].uri: ")
    assert advice in error


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("a://x", "a://x", "a://x"),
        ("a://{id}", "a://{name}", "a://1"),
        ("a://{id}", "a://recent", "a://recent"),
        ("a://recent", "a://{id}", "a://recent"),
        ("a://{id}/lines", "a://open/{part}", "a://open/lines"),
        ("a://{+path}", "a://x/{id}/y", "a://x/1/y"),
        ("a://x{?q}", "a://x{?page}", "a://x"),
        ("a://{id}", "a://{id}.json", "a://1.json"),
        ("a://{id}", "a://{id}/lines", None),
        ("a://{id}.csv", "a://{id}.json", None),
        ("a://x/{id}", "a://x/", None),
        ("a://{id}", "b://{id}", None),
    ],
)
def test_two_resources_never_share_a_uri(one, other, shared):
    found = errors(resources=[resource("one", one, TEXT), resource("other", other, TEXT)])
    start = f"resources[1].uri: This overlaps the resource one: {shared} would name both."
    assert [each[: len(start)] for each in found] == ([start] if shared else [])


def test_names_and_completions_are_checked():
    twice = prompt("p", TEXT, arguments=[{"name": "tone"}, {"name": "tone"}], completions={"ton": ["warm"]})
    assert errors(prompts=[twice], resources=[resource("p", "a://{id}", TEXT, completions={"x": []})]) == [
        "resources[0].completions.x: There is no variable named x to offer values for. Add it, or remove these values.",
        "prompts[0].arguments[1].name: Another argument is already named tone.",
        "prompts[0].completions.ton: There is no argument named ton to offer values for. Did you mean tone?",
    ]


@pytest.mark.parametrize(
    ("template", "uri", "values"),
    [
        ("a://{id}/x", "a://1%2F..%2F2%3Fq=%26/x", {"id": "1/../2?q=&"}),
        ("a://{id}/x", "a://%252F/x", {"id": "%2F"}),
        ("a://{id}/x", "a://1/2/x", None),
        ("a://{id}", "a://1?admin=true", None),
        ("a://{id}", "a://", None),
        ("a://{id}", "a://%FF", None),
        ("a://{id}", "a://" + "1" * 4096, None),
        ("a://{id}{?q}", "a://1?id=2&q=x&q=y&other=z", {"id": "1", "q": "x"}),
        ("a://{+path}", "a://x/y.md", {"path": "x/y.md"}),
    ],
)
def test_a_variable_stays_one_value(template, uri, values):
    assert variables_in(parse_uri(template), uri) == values


def random_templates(rng, count):
    while count:
        names = iter("uvw")
        parts = [
            rng.choice("a/.") if rng.random() < 0.5 else f"{{{rng.choice(['', '', '+', '/', '.', '#'])}{next(names)}}}"
            for _ in range(rng.randint(1, 3))
        ]
        try:
            template = parse_uri("s:" + "".join(parts) + rng.choice(["", "", "{?q}"]))
        except BadUri:
            continue
        count -= 1
        yield template


def test_the_overlap_check_agrees_with_matching():
    templates = list(dict.fromkeys(random_templates(random.Random(20), 70)))
    uris = ["s:" + "".join(each) for length in range(1, 5) for each in itertools.product("a/.?#", repeat=length)]
    matched = {each: {uri for uri in uris if variables_in(each, uri) is not None} for each in templates}
    verdicts = set()
    for one, other in itertools.combinations(templates, 2):
        shared = shared_uri(one.template, other.template)
        verdicts.add(shared is None)
        if shared is None:
            assert not matched[one] & matched[other], (one, other)
        else:
            assert None not in (one.match(shared), other.match(shared)), (one, other, shared)
    assert verdicts == {True, False}


def test_any_values_come_back_from_their_uri():
    rng = random.Random(20)
    template = parse_uri("s://{a}/x/{b};v{/c}{?d,e}")
    for _ in range(300):
        values = {name: "".join(rng.choices("a1/?#&=,;%. +é😀{}", k=rng.randint(1, 6))) for name in "abcde"}
        assert variables_in(template, template.expand(values)) == values
