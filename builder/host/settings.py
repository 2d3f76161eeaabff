import logging
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from django.utils.functional import lazy

from builder.host.environment import environment, secret_key
from builder.portal.oauth import settings as oauth
from runtime.document import limits

_environment = environment()
_package = Path(__file__).resolve().parents[1]
# A wheel holds templates/, static/ and examples/ inside the package; a checkout holds them beside it.
ASSETS_DIR = _package if (_package / "templates").is_dir() else _package.parent

# Lazy, so that a command with no use for the key writes no file.
SECRET_KEY = lazy(secret_key, str)()

# Without rest_framework, whose template tags would make every page import it.
INSTALLED_APPS = [
    "builder",
    "builder.approvals",
    "builder.portal",
    "runtime.store",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "drf_spectacular",
    "axes",
    "oauth2_provider",
]
if _environment.openid:
    INSTALLED_APPS += ["builder.accounts.sso.apps.Account", "builder.accounts.sso.apps.SocialAccount"]
MIDDLEWARE = [
    "builder.host.middleware.api_routes",
    "django.middleware.security.SecurityMiddleware",
    "builder.host.middleware.content_security_policy",
    "builder.host.middleware.page_for_form_address",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "builder.host.middleware.LoginRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "builder.host.urls"
APPEND_SLASH = False
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "OPTIONS": {
            "builtins": ["django.templatetags.static", "builder.templatetags.toolrail"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "builder.web.access.template_context",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]

DATABASES = {"default": _environment.database}
UNWRITTEN_HISTORY_DIR = _environment.data_dir / "unwritten-history"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
CHANNEL_LAYERS = {
    # The pub/sub layer, because the core one times out when idle.
    "default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [_environment.redis_url]},
    }
    if _environment.redis_url
    # Each process joins its groups once, and this layer would forget that after a day.
    else {"BACKEND": "channels.layers.InMemoryChannelLayer", "CONFIG": {"group_expiry": 2**31}}
}

_host = urlsplit(_environment.builder.url).hostname or ""
ALLOWED_HOSTS = [f"[{_host}]" if ":" in _host else _host, "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [_environment.builder.url]
# Cookies ignore ports, so Django's usual names would clash with other projects on localhost.
CSRF_COOKIE_NAME = "toolrail_csrf"
SESSION_COOKIE_NAME = "toolrail_session"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _environment.builder.url.startswith("https://")
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.DOCUMENT_FILE_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 100_000  # the schema wizard posts several for each property

AUTH_USER_MODEL = "builder.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "builder.accounts.password_rules.NotTheUsername"},
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
# By name and address together, so that a stranger elsewhere cannot lock a person out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_DISABLE_ACCESS_LOG = True
AXES_USERNAME_CALLABLE = "builder.accounts.login_throttle.username_of"
AXES_LOCKOUT_TEMPLATE = "registration/locked.html"
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "pipelines"

OAUTH2_PROVIDER = oauth.OAUTH2_PROVIDER
OAUTH2_PROVIDER_APPLICATION_MODEL = "portal.Client"
OAUTH2_PROVIDER_GRANT_MODEL = "portal.Grant"
OAUTH2_PROVIDER_ACCESS_TOKEN_MODEL = "portal.AccessToken"
OAUTH2_PROVIDER_REFRESH_TOKEN_MODEL = "portal.RefreshToken"
OAUTH2_PROVIDER_ID_TOKEN_MODEL = "portal.IDToken"
OAUTH2_PROVIDER_DEVICE_GRANT_MODEL = "portal.DeviceGrant"
# These libraries' own tables are not used. The last two are allauth's.
MIGRATION_MODULES = {"oauth2_provider": None, "account": None, "socialaccount": None}

USE_I18N = False
TIME_ZONE = "UTC"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["builder.web.api_access.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["builder.web.api_access.IsInstallationAdmin"],
    "DEFAULT_RENDERER_CLASSES": ["builder.web.rendering.ExactJsonRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
    "PAGE_SIZE": 100,
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "builder.host.api_errors.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Toolrail API",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "ENUM_NAME_OVERRIDES": {
        "ApprovalStatusEnum": "builder.approvals.inbox.STATUSES",
        "RunStatusEnum": "runtime.history.entry.STATUSES",
        "ProjectRoleEnum": "builder.models.Role.values",
        "RoleEnum": "builder.accounts.people.ROLES",
    },
}

_FORMATTERS = {
    "text": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"},
    "json": {
        "()": "pythonjsonlogger.json.JsonFormatter",
        "fmt": ["levelname", "name", "message"],
        "rename_fields": {"levelname": "level", "name": "logger", "exc_info": "exception"},
        "timestamp": "time",
    },
}
_LEVEL = _environment.log_level.upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"chosen": _FORMATTERS[_environment.log_format]},
    "filters": {"outages": {"()": "builder.host.log_filter.NotRepeated"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "chosen", "filters": ["outages"]}},
    # Libraries stay above INFO, where they would log URLs, which may hold a secret.
    "root": {"handlers": ["stderr"], "level": "ERROR" if _LEVEL == "ERROR" else "WARNING"},
    "loggers": {
        "django": {"level": "ERROR"},
        # It would quote a caller's malformed tracestate on every call.
        "opentelemetry.trace": {"level": "ERROR"},
        "uvicorn": {"handlers": [], "propagate": True},
        # Unnamed, these would be reset with their parent, which undoes --log-level and --no-access-log.
        "uvicorn.error": {},
        "uvicorn.access": {"propagate": logging.getLogger("uvicorn.access").hasHandlers()},
        "toolrail.flow": {"level": "DEBUG"},
        "toolrail.serve": {"level": "INFO"},
        "toolrail.calls": {"level": _LEVEL},
    },
}
