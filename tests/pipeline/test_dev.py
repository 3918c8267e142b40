import stat

from hooklane.pipeline.dev import Dev
from hooklane.pipeline.envfile import read_env
from hooklane.pipeline.ports import is_free
from hooklane.pipeline.settings import WORKER_NEEDS, parse_settings


def test_keys_last_even_past_a_run_with_keys_from_the_environment(tmp_path):
    first = Dev(tmp_path, environment={}).settings
    assert Dev(tmp_path, environment={"HOOKLANE_ADMIN_KEY": "k" * 32}).settings.admin_key == (
        "k" * 32,
    )
    again = Dev(tmp_path, environment={}).settings
    assert (again.admin_key, again.master_key) == (first.admin_key, first.master_key)


def test_dev_stays_on_loopback_whatever_the_environment_names(tmp_path):
    environment = {
        "HOOKLANE_HOST": "0.0.0.0",
        "HOOKLANE_KAFKA_BROKERS": "kafka.example.com:9093",
        "HOOKLANE_KAFKA_TLS": "true",
        "HOOKLANE_RETRY_SCHEDULE": "2s",
    }
    dev = Dev(tmp_path, environment=environment)
    assert dev.settings.host == "127.0.0.1"
    assert dev.settings.kafka_brokers == (dev.broker.address,)
    assert not dev.settings.connection.uses_tls
    assert dev.settings.retry_schedule == (2,)


def test_dev_leaves_a_private_env_file_and_no_process(tmp_path):
    with Dev(tmp_path, environment={"HOOKLANE_PARTITIONS": "1"}) as dev:
        assert not is_free(dev.settings.port)
    assert is_free(dev.settings.port)
    assert is_free(dev.broker.port)
    assert stat.S_IMODE(dev.env_path.stat().st_mode) == 0o600
    joined = parse_settings(read_env(dev.env_path), *WORKER_NEEDS)
    assert (joined.url, joined.topics) == (dev.settings.url, dev.settings.topics)
