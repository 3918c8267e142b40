import base64
import os
import re
import socket
from dataclasses import fields
from ipaddress import ip_network
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hooklane.pipeline.envfile import write_env
from hooklane.pipeline.settings import (
    WORKER_NEEDS,
    Settings,
    SettingsError,
    dev_dir,
    load_settings,
    parse_settings,
)

KEY = "k" * 32
NAMES = [field.name.upper() for field in fields(Settings)]


def parse(**values):
    return parse_settings({f"HOOKLANE_{name}": value for name, value in values.items()})


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("REQUEST_TIMEOUT", "500ms", 0.5),
        ("RETRY_SCHEDULE", "30s, 1.5m,2h,3d,", (30, 90, 7200, 259_200)),
        ("RETRY_WINDOW", " ", 259_200),
        ("MAX_BODY_BYTES", "2 MiB", 2 << 20),
        ("CREATE_TOPICS", "False", False),
        ("LOG_LEVEL", "debug", "DEBUG"),
        ("KAFKA_BROKERS", "a:1, [::1]:2", ("a:1", "[::1]:2")),
        ("ALLOW_NETWORKS", "10.0.0.0/8,::1", (ip_network("10.0.0.0/8"), ip_network("::1/128"))),
        ("DNS_SERVERS", "127.0.0.1:53,::1", ("127.0.0.1:53", "::1")),
        ("ADMIN_KEY", f"{KEY}\r\n", (KEY,)),
        ("MASTER_KEY", base64.b64encode(bytes(32)).decode(), (bytes(32),)),
    ],
)
def test_values_are_read_as_people_type_them(name, text, value):
    assert getattr(parse(**{name: text}), name.lower()) == value


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("REQUEST_TIMEOUT", "17"),
        ("RETRY_SCHEDULE", "1m,-5m"),
        ("RETENTION", "0.0s"),
        ("DRAIN_RATE", "nan"),
        ("PORT", "70000"),
        ("HOST", "localhost:80"),
        ("KAFKA_BROKERS", "kafka://broker:9092"),
        ("ALLOW_NETWORKS", "10.0.0.1/8"),
        ("ADMIN_KEY", "hunter2"),
        ("MASTER_KEY", base64.b64encode(bytes(31)).decode()),
        ("SMTP_URL", "smtp://user:hunter2@mail:port"),
        ("USER_AGENT", "agent\r\nx-injected: 1"),
        ("CA_FILE", "/no/such/file"),
        ("CA_FILE", __file__),
    ],
)
def test_a_bad_value_is_named_but_never_repeated(name, text):
    with pytest.raises(SettingsError, match=f"^HOOKLANE_{name} must ") as refusal:
        parse(**{name: text})
    assert text not in str(refusal.value)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(NAMES), st.text() | st.text("~/[]:.,0189dms", max_size=8))
def test_any_text_is_either_taken_or_refused_by_name(name, text):
    refusal = None
    try:
        parse(**{name: text})
    except SettingsError as error:
        refusal = str(error)
    assert refusal is None or f"HOOKLANE_{name}" in refusal


def test_all_missing_settings_are_named_at_once():
    with pytest.raises(SettingsError) as refusal:
        parse_settings({}, *WORKER_NEEDS)
    assert set(re.findall(r"HOOKLANE_(\w+) is required", str(refusal.value))) == set(WORKER_NEEDS)


@pytest.mark.parametrize(
    "values",
    [
        {"KAFKA_SASL_USERNAME": "user", "KAFKA_SASL_PASSWORD": "password"},
        {"KAFKA_SASL_MECHANISM": "PLAIN"},
        {"ADMIN_KEY": KEY, "PUBLISH_KEY": KEY},
    ],
)
def test_settings_that_do_not_go_together_are_refused(values):
    with pytest.raises(SettingsError, match=r"needs|must differ"):
        parse(**values)


def test_printed_settings_hold_no_secret():
    parsed = parse(
        ADMIN_KEY=KEY,
        SMTP_URL=f"smtp://user:{KEY}@mail",
        SCHEMA_REGISTRY_URL=f"https://user:{KEY}@registry",
        KAFKA_SASL_MECHANISM="plain",
        KAFKA_SASL_USERNAME="user",
        KAFKA_SASL_PASSWORD=KEY,
    )
    assert KEY not in f"{parsed} {parsed.connection}"


@pytest.mark.parametrize(
    ("host", "name"), [("10.1.2.3", "10.1.2.3"), ("::1", "[::1]"), ("::", socket.gethostname())]
)
def test_urls_follow_the_host_and_port(host, name):
    parsed = parse(HOST=host, PORT="81")
    assert parsed.advertised_url == parsed.public_url == parsed.url == f"http://{name}:81"


def test_commands_use_the_dev_deployment_only_when_no_other_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    dev_dir().mkdir(parents=True)
    write_env(dev_dir() / "env", {"HOOKLANE_KAFKA_BROKERS": "dev:1", "HOOKLANE_ADMIN_KEY": KEY})
    assert load_settings("KAFKA_BROKERS").admin_key == (KEY,)
    os.environ["HOOKLANE_URL"] = "https://hooks.example.com"
    assert (load_settings().admin_key, load_settings().kafka_brokers) == ((), ())


def test_the_manual_lists_every_setting_with_its_default_and_meaning():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    rows = [line for line in manual.splitlines() if re.match(r"\| `[A-Z_]+` ", line)]
    assert rows == [
        f"| `{field.name.upper()}` | {default and f'`{default}`'} | {field.metadata['about']} |"
        for field in fields(Settings)
        for default in [field.metadata["default"]]
    ]
