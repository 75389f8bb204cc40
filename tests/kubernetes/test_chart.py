"""The Helm chart, as far as it can be checked without a kubelet."""

import functools
import json
import re
import subprocess
import tomllib

import pytest
import typer
import yaml
from typer.testing import CliRunner

from benchmarks.control_plane import ApiError, ApiServer
from placement_worker.cli.connection import load_settings, with_settings
from placement_worker.events.model import SECOND, Policy
from placement_worker.kafka.settings import Connection, WorkerSettings
from tests.support.workers import ROOT

CHART = ROOT / "deploy" / "helm" / "placement-worker"
NAMESPACE = "chart-restricted"
POD_FIELDS = {"status.podIP": "10.1.2.3", "metadata.name": "pod-1"}

# Much of this text would turn into a number, a boolean or a variable if a template let it.
VALUES = {
    "defaults": {},
    "full": {
        "image": {"repository": "registry.example.com/pw", "tag": "1.10", "pullSecrets": ["123"]},
        "kafka": {
            "bootstrapServers": "kafka-1:9093,kafka-2:9093",
            "prefix": "007",
            "partitions": 16,
            "replicationFactor": 3,
            "tls": {"enabled": True, "ca": {"secret": "1"}, "client": {"secret": "true", "privateKey": "no"}},
            "sasl": {"mechanism": "SCRAM-SHA-512", "username": "a: $$ #$(POD_IP)", "password": {"secret": "2"}},
        },
        "worker": {
            "replicas": 3,
            "advertiseUrl": "https://proxy.example.com/$(POD_NAME)",
            "policy": {
                "strategy": "binpack",
                "timeout": "2m",
                "max_rounds": 1_000_000,
                "queues": {"ml/train": {"weight": 3}},
            },
            "resources": {"limits": {"memory": "2Gi"}},
        },
        "bridge": {
            "schedulerName": "42",
            "cell": "yes",
            "queueByNamespace": True,
            "leaseNamespace": NAMESPACE,
            "leaseDuration": "10s",
        },
        "logLevel": "debug",
        "env": [{"name": "PLACEMENT_STANDBYS", "value": "2"}],
        "podAnnotations": {"prometheus.io/scrape": "true"},
        "nodeSelector": {"pool": "1"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "priorityClassName": "system-cluster-critical",
    },
    "no-bridge": {"bridge": {"enabled": False}},
    "tls": {"kafka": {"tls": {"enabled": True}}},
    "sasl": {"kafka": {"sasl": {"mechanism": "PLAIN", "username": "u", "password": {"secret": "2"}}}},
    "oauth": {
        "kafka": {"tls": {"enabled": True}, "sasl": {"mechanism": "OAUTHBEARER"}},
        "env": [
            {"name": "PLACEMENT_SASL_OAUTH_TOKEN_URL", "value": "https://login.example.com/token"},
            {"name": "PLACEMENT_SASL_OAUTH_CLIENT_ID", "value": "placement"},
            {
                "name": "PLACEMENT_SASL_OAUTH_CLIENT_SECRET",
                "valueFrom": {"secretKeyRef": {"name": "2", "key": "password"}},
            },
        ],
    },
}


@pytest.fixture(scope="module")
def render(helm):
    @functools.cache
    def objects(name):
        text = helm("template", f"--namespace={NAMESPACE}", "test", values=VALUES[name])
        return [item for item in yaml.safe_load_all(text) if item]

    return objects


@pytest.fixture(scope="session")  # as the server: a process that steals work can come back to this module
def restricted(api_server):
    """A namespace that enforces the `restricted` Pod Security level."""
    metadata = {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    api_server.request("POST", "/api/v1/namespaces", {"metadata": metadata})
    return NAMESPACE


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    """The contents of the Secrets that VALUES names."""
    folder = tmp_path_factory.mktemp("secrets")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -keyout key -out cert"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    certificate, key = (folder / "cert").read_text(), (folder / "key").read_text()
    return {"1": {"ca.crt": certificate}, "true": {"tls.crt": certificate, "no": key}, "2": {"password": "sesame"}}


def of_kind(objects, kind):
    return [item for item in objects if item["kind"] == kind]


def pods(objects):
    templates = [item["spec"]["template"] for item in of_kind(objects, "Deployment")]
    return {template["spec"]["containers"][0]["name"]: template for template in templates}


def dry_run(api_server, item):
    root = "/api" if item["apiVersion"] == "v1" else "/apis"
    scope = f"/namespaces/{item['metadata']['namespace']}" if "namespace" in item["metadata"] else ""
    path = f"{root}/{item['apiVersion']}{scope}/{item['kind'].lower()}s?dryRun=All&fieldValidation=Strict"
    return api_server.request("POST", path, item)


def as_started(pod, secrets, root):
    """The arguments and variables that a kubelet would give the container, with its Secrets' files under `root`."""
    (container,) = pod["spec"]["containers"]
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    files, env = {}, {}
    for mount in container["volumeMounts"]:
        for source in volumes[mount["name"]].get("projected", {}).get("sources", []):
            for item in source["secret"]["items"]:
                file = files[f"{mount['mountPath']}/{item['path']}"] = root / item["path"]
                file.write_text(secrets[source["secret"]["name"]][item["key"]])

    def expand(text):
        return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)

    for variable in container["env"]:
        match variable:
            case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
                value = POD_FIELDS[path]
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                value = secrets[name][key]
            case _:
                value = str(files.get(variable["value"]) or expand(variable["value"]))
        env[variable["name"]] = value
    return [expand(argument) for argument in container["args"]], env


def worker_settings(arguments, env):
    """What `placement-worker run` would make of them."""
    loaded = []
    app = typer.Typer()
    app.callback()(lambda: None)  # or typer would take no command's name

    @app.command()
    @with_settings
    def run(settings: WorkerSettings):
        loaded.append(settings)

    result = CliRunner().invoke(app, arguments, env=env)
    assert result.exit_code == 0, result.output
    return loaded[0]


@pytest.mark.parametrize("name", ["defaults", "full"])
def test_helm_finds_nothing_to_lint(helm, name):
    assert "0 chart(s) failed" in helm("lint", "--strict", values=VALUES[name])


@pytest.mark.parametrize("name", ["defaults", "full"])
def test_the_server_accepts_every_object_strictly(api_server, restricted, render, name):
    kinds = [dry_run(api_server, item)["kind"] for item in render(name)]
    workloads = ["Deployment", "PodDisruptionBudget"] * 2
    rights = ["ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]
    assert sorted(kinds) == sorted([*workloads, *rights, "Service", "ConfigMap"])


@pytest.mark.parametrize("name", ["defaults", "full"])
@pytest.mark.parametrize("component", ["worker", "bridge"])
def test_pods_pass_the_restricted_level(api_server, restricted, render, name, component):
    template = pods(render(name))[component]
    metadata = template["metadata"] | {"name": component, "namespace": restricted}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
    spec = dry_run(api_server, pod)["spec"]
    assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    assert "/tmp" in [mount["mountPath"] for mount in spec["containers"][0]["volumeMounts"]]
    assert (spec["schedulerName"], spec["enableServiceLinks"]) == ("default-scheduler", False)
    assert spec["automountServiceAccountToken"] == (component == "bridge")
    with pytest.raises(ApiError, match="violates PodSecurity"):  # so the level is really enforced
        dry_run(api_server, pod | {"spec": pod["spec"] | {"securityContext": {}}})


def rights(api_server, token, namespace):
    """Each (group, resource, verb, name) that the token's owner may do there."""
    user = ApiServer(api_server.port, token, api_server.certificate, api_server.etcd_url)
    path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    status = user.request("POST", path, {"spec": {"namespace": namespace}})["status"]
    assert not status["incomplete"]
    return {
        (group, resource, verb, name)
        for rule in status["resourceRules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
        for name in rule.get("resourceNames", [None])
    }


def test_the_bridge_may_make_its_calls_and_no_others(api_server, bridge_token):
    accounts = "/api/v1/namespaces/placement/serviceaccounts"
    api_server.request("POST", accounts, {"metadata": {"name": "anyone"}})
    anyone = api_server.request("POST", f"{accounts}/anyone/token", {"spec": {}})["status"]["token"]
    calls = {
        "list watch": "nodes namespaces persistentvolumeclaims persistentvolumes",
        "get list watch delete": "pods",
        "create": "pods/binding pods/eviction events",
        "patch": "pods/status",
    }
    everywhere = {
        ("", resource, verb, None)
        for verbs, resources in calls.items()
        for verb in verbs.split()
        for resource in resources.split()
    }
    lease = {
        ("coordination.k8s.io", "leases", verb, name)
        for verb, name in [("create", None), ("get", "placement-worker"), ("update", "placement-worker")]
    }
    for namespace, expected in {
        "default": everywhere,
        "placement": everywhere,
        "kube-system": everywhere | lease,
    }.items():
        assert rights(api_server, bridge_token, namespace) - rights(api_server, anyone, namespace) == expected


@pytest.mark.parametrize(
    "method, path",
    [
        ("GET", "/api/v1/secrets"),
        ("PATCH", "/api/v1/nodes/a"),
        ("POST", "/api/v1/namespaces/default/pods"),
        ("PATCH", "/api/v1/namespaces/default/pods/a"),
        ("DELETE", "/api/v1/namespaces/default/pods"),
        ("PUT", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler"),
        ("POST", "/apis/coordination.k8s.io/v1/namespaces/default/leases"),
    ],
)
def test_the_bridge_is_refused_other_calls(api_server, bridge_token, method, path):
    bridge = ApiServer(api_server.port, bridge_token, api_server.certificate, api_server.etcd_url)
    with pytest.raises(ApiError, match="is forbidden: User") as refusal:
        bridge.request(method, path)
    assert refusal.value.status == 403


def test_the_worker_takes_the_default_settings(render, secrets, tmp_path):
    settings = worker_settings(*as_started(pods(render("defaults"))["worker"], secrets, tmp_path))
    assert settings == WorkerSettings(
        bootstrap_servers="kafka:9092", http="0.0.0.0:8080", advertise_url="http://10.1.2.3:8080/"
    )


def test_every_value_reaches_the_worker_as_it_was_given(render, secrets, tmp_path):
    settings = worker_settings(*as_started(pods(render("full"))["worker"], secrets, tmp_path))
    assert (settings.bootstrap_servers, settings.prefix) == ("kafka-1:9093,kafka-2:9093", "007")
    assert (settings.partitions, settings.replication_factor, settings.standbys) == (16, 3, 2)
    assert (settings.advertise_url, settings.log_level) == ("https://proxy.example.com/pod-1/", "debug")
    assert (settings.sasl_mechanism, settings.sasl_username) == ("SCRAM-SHA-512", "a: $$ #$(POD_IP)")
    assert settings.client_options()["sasl_plain_password"] == "sesame"
    files = [settings.tls_ca_file, settings.tls_cert_file, settings.tls_key_file]
    assert [file.read_text() for file in files] == [secrets["1"]["ca.crt"], *secrets["true"].values()]
    policy = settings.policy
    assert (policy.strategy, policy.timeout, policy.max_rounds) == ("binpack", 120 * SECOND, 1_000_000)
    assert policy.queues["ml/train"].weight == 3


@pytest.mark.parametrize(
    "name, protocol",
    [
        ("defaults", "PLAINTEXT"),
        ("tls", "SSL"),
        ("sasl", "SASL_PLAINTEXT"),
        ("oauth", "SASL_SSL"),
        ("full", "SASL_SSL"),
    ],
)
def test_the_bridge_connects_as_the_worker_does(render, secrets, tmp_path, name, protocol):
    worker, bridge = (
        load_settings(Connection, {}, as_started(pods(render(name))[component], secrets, tmp_path)[1])
        for component in ("worker", "bridge")
    )
    assert bridge == worker
    assert bridge.security_protocol == protocol


def test_the_bridge_gets_its_flags_and_the_lease_that_they_name(render):
    objects = render("full")
    spec = pods(objects)["bridge"]["spec"]
    assert spec["containers"][0]["image"] == "registry.example.com/pw:1.10"
    assert spec["containers"][0]["args"] == [
        "kube",
        "--cell=yes",
        "--scheduler-name=42",
        f"--lease-namespace={NAMESPACE}",
        "--lease-duration=10s",
        "--queue-by-namespace",
        "--http=0.0.0.0:8080",
        "--log-level=debug",
    ]
    (role,), (binding,) = of_kind(objects, "Role"), of_kind(objects, "RoleBinding")
    assert role["metadata"]["namespace"] == binding["metadata"]["namespace"] == NAMESPACE
    assert [rule.get("resourceNames") for rule in role["rules"]] == [None, ["42"]]
    assert binding["subjects"][0]["name"] == spec["serviceAccountName"]


def test_the_service_and_each_budget_select_one_kind_of_pod(render):
    objects = render("defaults")

    def selected(labels):
        return [name for name, pod in pods(objects).items() if labels.items() <= pod["metadata"]["labels"].items()]

    assert [selected(item["spec"]["selector"]) for item in of_kind(objects, "Service")] == [["worker"]]
    budgets = of_kind(objects, "PodDisruptionBudget")
    assert sorted(selected(item["spec"]["selector"]["matchLabels"]) for item in budgets) == [["bridge"], ["worker"]]


def test_without_the_bridge_no_right_is_granted(render):
    kinds = sorted(item["kind"] for item in render("no-bridge"))
    assert kinds == ["ConfigMap", "Deployment", "PodDisruptionBudget", "Service"]


@pytest.mark.parametrize(
    "setting, named",
    [
        ("workers.replicas=3", "workers"),
        ("kafka.bootstrapServer=a:1", "bootstrapServer"),
        ("kafka.tls.ca.secrt=a", "secrt"),
        ("worker.policy.stratgy=binpack", "stratgy"),
        ("worker.resources.limit.cpu=1", "limit"),
        ("bridge.enable=false", "enable"),
        ("monitoring.rules=yes", "rules"),
        ("bridge.schedulerName=default-scheduler", "schedulerName"),
        ("kafka.bootstrapServers=kafka", "bootstrapServers"),
        ("kafka.tls.ca.secret=a", "kafka.tls.enabled"),
        ("kafka.sasl.username=a", "kafka.sasl.mechanism"),
        ("kafka.sasl.mechanism=PLAIN", "kafka.sasl.password.secret"),
    ],
)
def test_a_misspelt_or_incomplete_value_is_refused_by_name(helm, setting, named):
    with pytest.raises(RuntimeError, match=rf"\b{named}\b"):
        helm("template", f"--set={setting}")


def test_the_chart_keeps_up_with_the_package():
    schema = json.loads((CHART / "values.schema.json").read_text())
    fields = schema["properties"]["worker"]["properties"]["policy"]["propertyNames"]["enum"]
    assert set(fields) == set(Policy.__struct_fields__)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_the_image_has_the_bridge_and_the_user_that_the_pods_expect(render):
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert "'.[kubernetes]'" in dockerfile
    assert f"\nUSER {pods(render('defaults'))['bridge']['spec']['securityContext']['runAsUser']}\n" in dockerfile
