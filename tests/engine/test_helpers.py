"""The edges of each helper. Its plain uses are the examples in the guide, which `tests/docs` runs."""

import gc
import json
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from runtime.document.jsontext import compact_json
from runtime.document.numbers import DecimalText
from runtime.expressions.budget import Budget
from runtime.expressions.expression import compile_expression
from runtime.expressions.values import ExpressionError
from tests.support.installation import ROOT

ROWS = [
    {"id": 1, "total": DecimalText("9.00"), "text": "9.00", "paid": True, "to": {"city": "Rio"}},
    {"id": 2, "total": DecimalText("1000.10"), "text": "1000.10", "paid": False, "to": None},
    {"id": 3, "total": None, "text": None, "paid": True},
    {"id": 4, "total": DecimalText("200"), "text": "200", "to": {"city": "Rio"}},
]


def value_of(source, **arguments):
    return Budget().run(lambda: compile_expression(source).evaluate({"args": {"rows": ROWS, **arguments}}))


RESULTS = {
    "[round(-2.5), round(-0.125, 2), round(1.005, 2), round(-1250, -2), round(49, -2)]": [-3, -0.13, 1.01, -1300, 0],
    "[round(7, 2), round(1234.5, -1), round(-0.001, 2), round(10 / 3, 2)]": [7, 1230, 0.0, 3.33],
    "[round(args.rows[3].total, 2), round('-0.004', 2), round(decimal(1250), -2)]": ["200.00", "0.00", "1300"],
    "round(decimal('123456789012345678901234567890.125'), 2)": "123456789012345678901234567890.13",
    "[div(-7, 2), div(7, -2), div(7.0, 2.0), div(0.3, 0.1), div(-1, 2), div(7u, 2u)]": [-3, -3, 3, 3, 0, 3],
    "[div(9007199254740993, 1), div(args.rows[1].total, 3)]": [9007199254740993, "333"],
    "[decimal(0.1), decimal(' +007.50 '), decimal('1e3'), decimal(2.0)]": ["0.1", "7.50", "1000", "2"],
    "[formatNumber(-0.004, 2), formatNumber(2.5, 0), formatNumber(-1250, -2)]": ["0.00", "3", "-1,300"],
    "[formatNumber(0.125, 2, 'de_DE'), formatNumber('12345678', 1, 'en-in')]": ["0,13", "1,23,45,678.0"],
    "formatNumber(decimal('123456789012345678901234567890.125'), 2)": "123,456,789,012,345,678,901,234,567,890.13",
    "[minorUnits(19.99, 2), minorUnits(args.rows[1].total, 2), minorUnits('-1e2', 0)]": [1999, 100010, -100],
    "[[].sum(), [null].sum(), [].avg(), [null].min(), [1, 2].sum(), [2, 4].avg()]": [0, 0, None, None, 3, 3],
    "[args.rows.sum('total'), args.rows.map(r, r.text).sum(), args.rows.sum('total') > 999]": [*["1209.10"] * 2, True],
    "[args.rows.take(2).avg('total'), [decimal('1.00'), 3].avg(), args.rows.sum('tip')]": ["504.55", "2.00", 0],
    "lists.range(10).map(n, 0.1).sum()": 1.0,
    "[args.rows.min('total'), args.rows.max('total'), ['9', 10].max(), ['b', 'a'].min()]": ["9.00", "1000.10", 10, "a"],
    "[timestamp('2025-01-02'), timestamp('2025-01-01')].min()": "2025-01-01T00:00:00Z",
    "['asc', 'DESC'].map(way, args.rows.orderBy('total', way).map(r, r.id))": [[1, 4, 2, 3], [2, 4, 1, 3]],
    "args.rows.orderBy('paid', 'desc').map(r, r.id)": [1, 3, 2, 4],
    "cel.bind(g, args.rows.groupBy('paid'), g.map(k, [k, size(g[k])]))": [["true", 2], ["false", 1], ["null", 1]],
    "args.rows.groupBy('to.city').Rio.map(r, r.id)": [1, 4],
    "[decimal('1.50'), 1.5, 1, '1', 1.0, true].map(n, {'n': n}).groupBy('n').map(k, k)": ["1.50", "1", "true"],
    "[{'n': 1, 'at': timestamp(0)}].groupBy('n')": {"1": [{"n": 1, "at": "1970-01-01T00:00:00Z"}]},
    "args.rows.uniqueBy('to.city').map(r, r.id)": [1, 2, 3],
    "cel.bind(i, args.rows.indexBy('id'), [i[2].id, i['2'].id, i[2.0].id, 5 in i])": [2, 2, 2, False],
    "args.rows.indexBy('total').map(k, k)": ["9.00", "1000.10", "200"],
    "[[{'n': 1}, {'n': 1}].indexBy('n'), [].indexBy('n'), [].groupBy('n')]": [{"1": {"n": 1}}, {}, {}],
    "[merge({'b': 1, 'a': 1}, {'c': 2, 'b': null}), merge(null, {})]": [{"b": None, "a": 1, "c": 2}, {}],
    "merge({'a': 1}, default(args.absent, {}))": {"a": 1},
    "pick(args.rows.take(3), ['to.city', 'id'])": [{"to": {"city": "Rio"}, "id": 1}, {"to": None, "id": 2}, {"id": 3}],
    "[pick({'a.b': 1, 'c': 2}, 'a.b'), omit({'a.b': 1, 'a': 2}, 'a.b')]": [{"a.b": 1}, {"a": 2}],
    "omit({'users': [{'id': 1, 'pin': 2}, null]}, ['users.pin', 'other'])": {"users": [{"id": 1}, None]},
    "[default(args.a.b.c, 1), default(args.?a, 2), default(args.rows[9], 3), default('', 4)]": [1, 2, 3, 4],
    "[default(args.rows[1].to.city, 1), default(args.?rows[0].id, 2)]": [1, 1],
    "[default(args.rows[0].id, args.absent), default(args.absent, args.rows[1].id)]": [1, 2],
    "[default(false, 1), default([], 1), default(' ', 1)]": [False, [], " "],
    "['a'.extract('b'), 'b'.extract('(a)|(b)'), 'é1é22'.extractAll('é([0-9]+)')]": [None, "b", ["1", "22"]],
    "['ab'.replacePattern('$', '!'), 'baac'.replacePattern('a*', '-')]": ["ab!", "-b-c-"],
    r"'ab'.replacePattern('(?P<first>a)(x)?', r'${first}$2\1$10$$1 $5 \n $0')": r"aaa0$1 $5 \n ab",
    "formatTime('2025-09-24', 'dd/MM/yyyy HH:mm', 'America/Sao_Paulo')": "24/09/2025 00:00",
    "formatTime('2025-09-24 01:00', 'dd/MM HH:mm XXX', 'America/Sao_Paulo')": "23/09 22:00 -03:00",
    "formatTime('2025-12-31T23:59:59.9996Z', 'YYYY-MM-DD hh:mm:ss.SSS A')": "2025-12-31 11:59:59.999 PM",
    "formatTime(timestamp('2025-09-24T14:30:00+02:00'), \"MMM d 'at' H'h'mm\")": "Sep 24 at 12h30",
    "parseTime(' 5/3/99  12:05 am', 'dd/MM/yy hh:mm a')": "1999-03-05T00:05:00Z",
    "parseTime('20250924143005.25', 'yyyyMMddHHmmss.SSS', '+02:00')": "2025-09-24T12:30:05.250Z",
    "parseTime('Wed, 24 SEP 2025 14:30 -0330', 'EEE, dd MMM yyyy HH:mm Z', 'Asia/Tokyo')": "2025-09-24T18:00:00Z",
    "parseTime('1 de março de 2025', \"d 'de' MMMM 'de' yyyy\", 'UTC', 'pt-BR')": "2025-03-01T00:00:00Z",
    "[1, -2, 13].map(n, formatTime(addMonths('2024-01-31', n), 'yy-MM-dd'))": ["24-02-29", "23-11-30", "25-02-28"],
    "addMonths('2025-01-30T23:00:00-03:00', 1)": "2025-03-01T02:00:00Z",
    "addMonths(timestamp('2025-10-15T13:00:00Z'), 1, 'America/New_York')": "2025-11-15T14:00:00Z",
    "addDays(timestamp('2025-03-29T08:00:00Z'), 1.0)": "2025-03-30T08:00:00Z",
    "addDays('2025-03-30', 1, 'Europe/Paris')": "2025-03-30T22:00:00Z",
    "[1, -1, 0, 6].map(n, formatTime(addBusinessDays('2025-09-27', n), 'E d'))": [
        "Mon 29",
        "Fri 26",
        "Sat 27",
        "Mon 6",
    ],
    "addBusinessDays('2025-09-25T22:00:00-03:00', 1, null)": "2025-09-27T01:00:00Z",
    "addBusinessDays('2025-12-24 09:00-05:00', 1, [timestamp('2025-12-25'), '2025-12-26T00:00:00+01:00'])": (
        "2025-12-29T14:00:00Z"
    ),
}
FAILURES = {
    "round('1,234.50', 2)": "not a number such as",
    "round(1, 5000)": "places must be",
    "round(decimal('1e999'), 2)": "digits, which is the limit",
    "decimal('1e9999')": "digits, which is the limit",
    "double('NaN') > 200": "not a number",
    "decimal('NaN')": "not a number such as",
    "div(1, 0.0)": "Division by zero",
    "formatNumber(1, 2, 'xx-YY')": "locale is not known",
    "formatNumber(1, 2, '../en')": "locale is not known",
    "formatNumber(1, 2, '')": "locale is not known",
    "[1, true].sum()": "given a bool",
    "[1, ''].avg()": "not a number",
    "args.rows.sum('totl')": "Did you mean total?",
    "args.rows.orderBy('totl')": "Did you mean total?",
    "args.rows.groupBy('Paid')": "Did you mean paid?",
    "args.rows.orderBy('text')": "decimal(",
    "args.rows.max('text')": "decimal(",
    "args.rows.groupBy('to')": "to holds a map",
    "[1].uniqueBy('id')": "must be an object",
    "args.rows.indexBy('paid')": "Use groupBy",
    "pick([1], ['a'])": "must be an object",
    "omit({}, [1])": "keys must be text",
    "default(1 / 0, 1)": "Division by zero",
    r"'aa'.extract(r'(a)\1')": "not valid RE2",
    "formatTime(now(), 'dd', 'Mars/Base')": "zone is not known",
    "formatTime(now(), 'yyyy-mm-dd')": "MM is the month",
    "formatTime(now(), 'HH:MM')": "MM is the month",
    "formatTime(now(), 'HH:mm:SS')": "ss is the second",
    "formatTime(now(), 'dddd, d MMMM')": "EEEE the weekday",
    "formatTime(now(), '%Y-%m-%d')": "a pattern such as",
    "formatTime('0001-01-01T00:00:00Z', 'yyyy', '-03:00')": "out of range",
    "parseTime('29/02/2025', 'dd/MM/yyyy')": "does not exist",
    "parseTime('09/24/2025', 'dd/MM/yyyy')": "does not exist",
    "parseTime('24/09/25', 'dd/MM/yyyy')": "does not fit",
    "parseTime('24/09/2025 10:00', 'dd/MM/yyyy')": "does not fit",
    "parseTime('24/09', 'dd/MM')": "no year",
    "parseTime('2025 3', 'yyyy Q')": "Q cannot be used",
    "addDays('24/09/2025', 1)": "parseTime",
    "addDays(now(), 1e30)": "out of range",
    "addMonths(now(), 100000)": "out of range",
    "addBusinessDays(now(), 1000000000)": "out of range",
    "addBusinessDays(now(), 1, [20251225])": "must be a date",
}


@pytest.mark.parametrize("source", RESULTS)
def test_a_helper_gives_what_an_analyst_expects(source):
    # As text, where 1, 1.0 and true differ, and so does the order of keys.
    assert json.dumps(json.loads(compact_json(value_of(source)))) == json.dumps(RESULTS[source])


@pytest.mark.parametrize("source", FAILURES)
def test_a_helper_refuses_what_would_give_a_wrong_result(source):
    with pytest.raises(ExpressionError) as failure:
        value_of(source)
    assert FAILURES[source] in str(failure.value).partition(" (in ")[0]


def test_a_time_that_was_written_by_a_pattern_is_read_back():
    rng = random.Random(3)
    for _ in range(200):
        moment = datetime(1980, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(80 * 365 * 86400))
        parts = [["yyyy", "yy"], ["M", "MM", "MMM", "MMMM"], ["d", "dd"], ["H:mm:ss", "hh:mm:ss a"], ["XXX", "Z"]]
        arguments = {
            "t": moment.isoformat(),
            "pattern": rng.choice([" ", ", ", "/"]).join(rng.sample([*map(rng.choice, parts), "EEE"], 6)),
            "zone": rng.choice(["UTC", "Europe/Paris", "America/St_Johns", "Asia/Kolkata"]),
            "locale": rng.choice(["en", "fr", "pt-BR", "de", "es"]),
        }
        written = "formatTime(args.t, args.pattern, args.zone, args.locale)"
        assert value_of(f"parseTime({written}, args.pattern, 'UTC', args.locale) == timestamp(args.t)", **arguments)


@pytest.mark.parametrize(
    "source",
    [
        "args.text.replacePattern('.', args.text)",
        "args.text.replacePattern('.+', args.text.replace('é', '$0'))",
        "urlEncode(args.text.replace('é', args.text.substring(0, 600)))",
    ],
)
def test_a_text_past_the_size_limit_is_refused(source):
    with pytest.raises(ExpressionError, match="64 MB"):
        value_of(source, text="é" * 20_000)


@pytest.mark.parametrize(
    "source",
    [
        *(
            f"args.many.{name}('n')"
            for name in ("sum", "avg", "min", "max", "groupBy", "uniqueBy", "indexBy", "orderBy")
        ),
        *("pick(args.many, 'n')", "omit(args.many, 'n')", "args.text.extractAll('a')"),
        *("args.text.replacePattern('a', 'b')", "addBusinessDays(now(), size(args.many))"),
    ],
)
def test_the_work_is_counted_and_grows_in_line_with_the_data(source, request):
    # A turn that takes long is charged by its time, and one collection of this process's heap can make it long.
    gc.disable()
    request.addfinalizer(gc.enable)

    def work_for(count, is_stopped=False):
        budget, arguments = Budget(), {"many": [{"n": n} for n in range(count)], "text": "a " * count}
        budget.is_stopped = is_stopped
        budget.run(lambda: compile_expression(source).evaluate({"args": arguments}))
        return budget.work

    assert 8 < work_for(5000) / work_for(500) < 12
    with pytest.raises(ExpressionError, match="was stopped"):
        work_for(5000, is_stopped=True)


def test_babel_and_the_sdk_are_loaded_only_when_they_are_used():
    code = "import sys, runtime.engine.compile; sys.exit('babel' in sys.modules or 'mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0
