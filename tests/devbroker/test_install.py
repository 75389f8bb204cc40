"""Finding Java and Kafka, with small scripts standing in for `java` and `mvn`."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from placement_worker.devbroker import KAFKA_VERSION, KafkaUnavailable, find_kafka
from tests.support.brokers import require_kafka

JAVA_17 = """echo 'openjdk version "17.0.15" 2025-04-15' >&2"""
FETCHES = "mkdir jars; sleep 0.2; touch jars/kafka_2.13-4.jar"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a script on an otherwise bare PATH."""
    (tmp_path / "bin").mkdir()
    for tool in ("mkdir", "sleep", "touch"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.delenv("KAFKA_HOME", raising=False)

    def install(name, script):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("java", "message"),
    [
        (None, "none in PATH. Install Java 17"),
        ("""echo 'java version "1.8.0_402"' >&2""", "is Java 8, which is too old"),
        ("echo 'Unable to locate a Java Runtime' >&2; exit 1", "does not run: Unable to locate"),
        (JAVA_17, "`mvn` is not in PATH. Install it"),
    ],
)
def test_it_says_what_to_install(install, java, message):
    if java:
        install("java", java)
    with pytest.raises(KafkaUnavailable, match=message):
        find_kafka()


def test_kafka_home_is_used_without_maven(install, tmp_path, monkeypatch):
    install("java", JAVA_17)
    monkeypatch.setenv("KAFKA_HOME", str(tmp_path))
    with pytest.raises(KafkaUnavailable, match=r"KAFKA_HOME is .* no libs/kafka_"):
        find_kafka()
    (tmp_path / "libs").mkdir()
    (tmp_path / "libs/kafka_2.13-4.jar").touch()
    assert find_kafka().jars == tmp_path / "libs"


def test_callers_at_the_same_time_share_one_fetch(install, tmp_path):
    install("java", JAVA_17)
    install("mvn", f"echo run >> '{tmp_path}/runs'; echo 'Downloaded from central: repo/a.jar (1 kB)'; {FETCHES}")
    progress = []
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(find_kafka, [progress.append] * 4))
    assert [kafka.jars.name for kafka in found] == [f"kafka-{KAFKA_VERSION}"]
    assert (tmp_path / "runs").read_text() == "run\n"
    assert progress[1:] == ["  a.jar (1 kB)"]


def test_a_failed_fetch_gives_its_cause_and_leaves_no_half_cache(install, tmp_path):
    install("java", JAVA_17)
    install("mvn", f"{FETCHES}; echo '[ERROR] Connection reset'; exit 1")
    with pytest.raises(KafkaUnavailable, match="Connection reset"):
        find_kafka()
    assert list((tmp_path / "cache").rglob("*.jar")) == []
    install("mvn", FETCHES)
    assert any(find_kafka().jars.iterdir())


@pytest.mark.usefixtures("install")
def test_without_kafka_tests_skip_but_never_under_ci(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    with pytest.raises(pytest.skip.Exception, match="NOT TESTED AGAINST KAFKA"):
        require_kafka()
    monkeypatch.setenv("CI", "true")
    with pytest.raises(KafkaUnavailable):
        require_kafka()
