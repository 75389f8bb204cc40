"""Finds Java and Kafka's jars, fetching the jars with Maven the first time."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from placement_worker.devbroker.tether import TetheredProcess

KAFKA_VERSION = "4.4.0"
_MIN_JAVA = 17
_GET_JAVA = (
    f"Install Java {_MIN_JAVA} or later (`apt install openjdk-17-jre-headless`, `brew install openjdk`), "
    "or point JAVA_HOME at it."
)
_GET_KAFKA = "set KAFKA_HOME to an unpacked Apache Kafka 4 binary release"
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
# Kafka's own POM has no SLF4J binding, and without one a broker that can't start says nothing.
_POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>placement-worker</groupId><artifactId>dev-broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.logging.log4j</groupId><artifactId>log4j-slf4j-impl</artifactId><version>2.25.5</version>
    </dependency>
  </dependencies>
</project>
"""


class KafkaUnavailable(Exception):
    """This machine lacks something that Kafka needs. The message says what to install."""


@dataclass(frozen=True)
class Installation:
    """A Java executable and a folder of Kafka's jars."""

    java: Path
    jars: Path

    def command(self, *arguments: str) -> list[str]:
        return [str(self.java), "-cp", str(self.jars / "*"), *arguments]


def find_kafka(progress: Callable[[str], object] = lambda line: None) -> Installation:
    """Use `KAFKA_HOME` if it is set, else the user's cache, which is filled on first use."""
    java = _find_java()
    if home := os.environ.get("KAFKA_HOME"):
        jars = Path(home).absolute() / "libs"
        if not _holds_kafka(jars):
            raise KafkaUnavailable(f"KAFKA_HOME is {home}, which has no libs/kafka_*.jar. Unset it, or {_GET_KAFKA}.")
        return Installation(java, jars)
    jars = _cache_folder() / f"kafka-{KAFKA_VERSION}"
    if not _holds_kafka(jars):
        try:
            _fill_cache(jars, progress)
        except OSError as error:
            raise KafkaUnavailable(
                f"Cannot put Kafka in {jars}: {error}. Set XDG_CACHE_HOME, or {_GET_KAFKA}."
            ) from error
    return Installation(java, jars)


def _find_java() -> Path:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    if java is None:
        where = f"JAVA_HOME ({home})" if home else "PATH"
        raise KafkaUnavailable(f"Kafka needs Java, and there is none in {where}. {_GET_JAVA}")
    try:
        banner = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace").stderr
    except OSError as error:
        banner = str(error)
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if version is None:
        raise KafkaUnavailable(f"{java} does not run: {banner.strip()}. {_GET_JAVA}")
    if int(version[1]) < _MIN_JAVA:
        raise KafkaUnavailable(f"{java} is Java {version[1]}, which is too old for Kafka. {_GET_JAVA}")
    return Path(java).absolute()


def _cache_folder() -> Path:
    default = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or default).absolute() / "placement-worker"


def _holds_kafka(jars: Path) -> bool:
    return any(jars.glob("kafka_*.jar"))


def _fill_cache(jars: Path, progress: Callable[[str], object]) -> None:
    """One process fetches while the others wait, and the folder appears whole or not at all."""
    maven = shutil.which("mvn")
    if maven is None:
        raise KafkaUnavailable(
            "Kafka is fetched with Maven, and `mvn` is not in PATH. "
            f"Install it (`apt install maven`, `brew install maven`), or {_GET_KAFKA}."
        )
    jars.parent.mkdir(parents=True, exist_ok=True)
    with (jars.parent / "fetch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _holds_kafka(jars):
            return
        progress(f"Fetching Apache Kafka {KAFKA_VERSION} with Maven into {jars} (about 45 MB, once)")
        with tempfile.TemporaryDirectory(dir=jars.parent, prefix="fetching-") as scratch:
            fetched = _fetch(maven, Path(scratch), progress)
            shutil.rmtree(jars, ignore_errors=True)
            fetched.rename(jars)


def _fetch(maven: str, scratch: Path, progress: Callable[[str], object]) -> Path:
    (scratch / "pom.xml").write_text(_POM)
    command = [maven, "--batch-mode", _COPY_DEPENDENCIES, "-DincludeScope=runtime", "-DoutputDirectory=jars"]
    errors: list[str] = []
    last_lines: deque[str] = deque(maxlen=3)
    with TetheredProcess(command, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        for raw in process.stdout or ():
            line = raw.decode(errors="replace").strip()
            last_lines.append(line)
            if download := re.search(r"Downloaded from .*/(\S+\.jar .*)", line):
                progress(f"  {download[1]}")
            elif "[ERROR]" in line:
                errors.append(line)
        status = process.wait()
    if status != 0 or not _holds_kafka(scratch / "jars"):
        cause = "\n".join(errors[:1] or last_lines)
        raise KafkaUnavailable(f"Maven could not fetch Kafka:\n{cause}\nCheck the network, or {_GET_KAFKA}.")
    return scratch / "jars"
