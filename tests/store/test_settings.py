import os

import pytest
from django.core.exceptions import ImproperlyConfigured

from builder.host.environment import environment

read_settings = environment.__wrapped__


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("REDIS_URL", "redis://:hunter/2@localhost:6379/0", "percent-encode"),
        ("REDIS_URL", "redis://me:123/hunter@localhost:6379/0", "percent-encode"),
        ("REDIS_URL", "redis://:[hunter@localhost:6379/0", "percent-encode"),
        ("DATABASE_URL", "postgres://me:hunter/2@localhost/db", "percent-encode"),
        ("TOOLRAIL_EGRESS_PROXY", "http://me:hunter@localhost:99999", "must look like"),
        ("TOOLRAIL_EGRESS_PROXY", "http://me:hunter/2@localhost:3128", "percent-encode"),
        ("PROMETHEUS_MULTIPROC_DIR", "/no/such/folder", "folder that exists"),
    ],
)
def test_a_malformed_setting_is_named_without_its_password(monkeypatch, name, value, advice):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=f"^{name} .*{advice}") as refusal:
        read_settings()
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("url", ["redis://:a%2Fb@c@localhost", "rediss://[::1]:1/0?password=a@b", "unix:///run/a@b"])
def test_an_unusual_redis_url_is_kept(monkeypatch, url):
    monkeypatch.setenv("REDIS_URL", url)
    assert read_settings().redis_url == url


def test_an_empty_folder_for_metrics_is_no_setting(monkeypatch):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", "")
    read_settings()
    assert "PROMETHEUS_MULTIPROC_DIR" not in os.environ
