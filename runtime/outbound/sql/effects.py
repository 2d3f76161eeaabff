"""What a statement may do to its database and its session, as far as its text shows."""

import re
from dataclasses import dataclass
from functools import lru_cache

from runtime.document import limits
from runtime.outbound.sql.statements import code_of

_TRANSACTION_CONTROL = re.compile(
    r"(BEGIN(?! NOT ATOMIC)|START TRANSACTION|PREPARE TRANSACTION|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE|XA)\b"
)
_SETTING = re.compile(
    r"(SET(?! (STATEMENT|GLOBAL|PERSIST\w*|PASSWORD|DEFAULT ROLE)\b)|RESET|USE|PRAGMA)\b"
    r"|(SELECT|WITH)\b.*(\bSET_CONFIG ?\(|:=|\bINTO @)"
)
_NOT_PLAIN = re.compile(r"(?<![<@])@\w|\b(INTO|INSERT|UPDATE|DELETE|MERGE|SHARE|NEXT VALUE|SQL_CALC_FOUND_ROWS)\b")
_OPTIMISER_HINT = re.compile(r"(?i)/\*M?!\d*\s*(SQL_(NO_)?CACHE|STRAIGHT_JOIN|SQL_(BIG|SMALL|BUFFER)_RESULT)\s*\*/")
_TIME_LIMIT = re.compile(r"^SET STATEMENT MAX_STATEMENT_TIME ?= ?[\d.]* ?FOR ")  # MariaDB's, before any statement
_BEFORE_BRACKET = re.compile(r"([\w.$]+) ?\(")
# Keywords, types and built-in functions. Any other name before a parenthesis may be a function with side effects.
_HARMLESS = frozenset(
    """
    ALL AND ANY AS BETWEEN BY CASE DISTINCT ELSE EXCEPT EXISTS FILTER FROM GROUP HAVING ILIKE IN INTERSECT JOIN LATERAL
    LIKE MATERIALIZED NOT ON OR OVER ROW SELECT THEN UNION USING VALUES WHEN WHERE ARRAY CHAR DECIMAL NUMERIC VARCHAR
    ABS ARRAY_AGG AVG CAST CEIL COALESCE CONCAT CONCAT_WS COUNT CURRENT_SETTING DATE DATETIME DATE_FORMAT DATE_TRUNC
    DENSE_RANK EXTRACT FLOOR GREATEST GROUP_CONCAT IF IFNULL JSON_AGG JSON_BUILD_OBJECT JSON_EXTRACT JSON_OBJECT LAG
    LEAD LEAST LEFT LENGTH LOWER MAX MIN MONTH NOW NULLIF RANK REPLACE RIGHT ROUND ROW_NUMBER STRFTIME STRING_AGG SUBSTR
    SUBSTRING SUM TO_CHAR TRIM UPPER YEAR
    """.split()  # noqa: SIM905
)
_CHANGING_ROWS = ("SELECT", "WITH", "VALUES", "TABLE", "INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE")
# What these make stays in the database, and not in the session.
_LASTING = ("CREATE", "ALTER", "DROP", "TRUNCATE", "GRANT", "REVOKE", "SHOW", "EXPLAIN")
_LAST_INSERT = re.compile(r"\bLAST_INSERT_(ROW)?ID\b")
_TEMPORARY = re.compile(r"\b((PG_)?TEMP(ORARY)?|QUOTED ?\.)(?!\w)")


@dataclass(frozen=True)
class Effects:
    code: str  # in capitals with single spaces, and without strings, comments and parameters
    verb: str
    controls_transaction: bool
    is_setting: bool  # such as SET ROLE; it is run again on each branch's own connection
    is_plain_read: bool  # it changes nothing in the database or the session
    has_hidden_code: bool  # inside /*! */, which MySQL runs or not, depending on its version

    @property
    def is_about_rows(self) -> bool:
        return self.verb in _CHANGING_ROWS

    @property
    def reads_last_insert(self) -> bool:
        return bool(_LAST_INSERT.search(self.code))

    @property
    def may_prepare_session(self) -> bool:
        """Whether it may create session state that cannot be replayed, as CREATE TEMP TABLE or set_tenant() do."""
        only_calls = self.verb == "SELECT" and not self.is_plain_read and " FROM " not in self.code
        is_lasting = self.verb in _LASTING and not _TEMPORARY.search(self.code)
        is_other = not self.is_about_rows and not is_lasting
        return not self.is_setting and (only_calls or is_other or " INTO TEMP" in self.code)


@lru_cache(maxsize=limits.STEPS)
def effects_of(query: str, dialect: str) -> Effects:
    has_hidden_code = False
    if dialect == "mysql":
        marked = re.sub(r"/\*M?!", " HIDDEN /*", _OPTIMISER_HINT.sub(" ", query))
        has_hidden_code = code_of(marked, dialect).count("HIDDEN") > code_of(query, dialect).count("HIDDEN")
    code = " ".join(code_of(query, dialect, quoted=" QUOTED ").upper().split())
    code = _TIME_LIMIT.sub("", code).lstrip("( ")
    verb = re.split(r"\W", code, maxsplit=1)[0]
    is_plain_read = (
        verb in ("SELECT", "WITH", "VALUES", "TABLE")
        and not has_hidden_code
        and not _NOT_PLAIN.search(code)
        and _HARMLESS.issuperset(_BEFORE_BRACKET.findall(code))
    )
    controls_transaction, is_setting = bool(_TRANSACTION_CONTROL.match(code)), bool(_SETTING.match(code))
    return Effects(code, verb, controls_transaction, is_setting, is_plain_read, has_hidden_code)
