"""A cluster's objects as events: nodes, then adoptions, then requests."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from placement_worker.events.limits import MAX_LABELS, MAX_WAITING_TASKS
from placement_worker.events.rejection import Rejection
from placement_worker.importers.kubernetes.admission import BUILT_IN_CLASSES, PriorityClass, admitted
from placement_worker.importers.kubernetes.coverage import Coverage
from placement_worker.importers.kubernetes.documents import Document, Documents
from placement_worker.importers.kubernetes.workloads import Workload
from placement_worker.kubernetes import names, resources
from placement_worker.kubernetes.errors import MalformedError, UnsupportedError, UntranslatableError
from placement_worker.kubernetes.nodes import node_update
from placement_worker.kubernetes.objects import Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod
from placement_worker.kubernetes.pods import Translator
from placement_worker.wire.decode import decode

_LABEL_READ = re.compile(r'"labels\.([^"]+)"')


class Import:
    """Call `events` once. Then `notes` has what the user should know of what was left out."""

    def __init__(self, documents: Documents, translator: Translator, fold_daemons: bool) -> None:
        self._documents, self._translator, self._fold_daemons = documents.by_name.values(), translator, fold_daemons
        self._classes = dict(BUILT_IN_CLASSES)
        self._notes: dict[str, None] = {}
        self._counts: Counter[str] = Counter()
        if documents.passed_over:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(documents.passed_over.items()))
            self._notes[f"Passed over: {kinds}."] = None
        if documents.repeated:
            self._counts["{} object(s) came again under the same name. The last one counts."] = documents.repeated
        for document in self._documents:
            self._learn(document)

    @property
    def notes(self) -> list[str]:
        return [*self._notes, *(note.format(f"{count:,}") for note, count in self._counts.items())]

    def events(self) -> list[dict[str, Any]]:
        """Raises FileError."""
        adoptions, requests = [], []
        folded: dict[str, Counter[str]] = defaultdict(Counter)
        for document, given in sorted(self._pods(), key=lambda each: each[1].metadata.creation_timestamp or "z"):
            try:
                pod = self._admit(given)
                if pod.is_pending:
                    requests += self._request(document, pod)
                elif pod.is_finished or not pod.spec.node_name:
                    self._counts["Left out {} pod(s) that have finished, have a scheduling gate or are deleted."] += 1
                elif pod.belongs_to_its_node and self._fold_daemons:
                    folded[pod.spec.node_name].update(resources.needs(pod))
                else:
                    adoptions.append(self._adoption(pod))
            except UntranslatableError as error:
                raise document.fault(error) from None
        given_nodes = [(each, each.content) for each in self._documents if isinstance(each.content, Node)]
        tasks = [*adoptions, *requests]
        read = set(_LABEL_READ.findall(msgspec.json.encode(tasks).decode()))
        nodes = [self._node(each, node, folded[each.name], read) for each, node in given_nodes]
        known = {each["node"] for each in nodes}
        if strays := sum(each["node"] not in known for each in adoptions):
            self._counts["{} pod(s) are on nodes that are not in the input. Add nodes to it."] = strays
        if not nodes and not tasks:
            self._notes["The input has no nodes or pods, so there are no events."] = None
        return [*nodes, *tasks]

    def _learn(self, document: Document) -> None:
        content, meta = document.content, document.content.metadata
        if isinstance(content, Namespace):
            self._translator.namespaces[meta.name] = content
        elif isinstance(content, PersistentVolumeClaim):
            self._translator.storage.put_claim(content)
        elif isinstance(content, PersistentVolume):
            self._translator.storage.put_volume(content)
        elif isinstance(content, PriorityClass):
            self._classes |= dict.fromkeys((meta.name, "") if content.global_default else (meta.name,), content)
        elif isinstance(content, Workload):
            content.kind = document.kind

    def _pods(self) -> Iterator[tuple[Document, Pod]]:
        pods = {each.name: each.content for each in self._documents if isinstance(each.content, Pod)}
        workloads = [(each, each.content) for each in self._documents if isinstance(each.content, Workload)]
        coverage = Coverage(pods.values(), (workload for _, workload in workloads))
        bare = {
            (each.kind, each.name): (each, workload) for each, workload in workloads if not coverage.covers(workload)
        }
        _check_total(bare.values())
        taken = set(pods)
        claims = {each.name for each in self._documents if isinstance(each.content, PersistentVolumeClaim)}
        for document in self._documents:
            if isinstance(document.content, Pod):
                yield document, document.content
            elif found := bare.get((document.kind, document.name)):
                yield from ((document, pod) for pod in found[1].pods(taken, claims))

    def _admit(self, given: Pod) -> Pod:
        pod = admitted(given, self._classes)
        if pod.spec.priority is None and (name := pod.spec.priority_class_name):
            self._notes[f"PriorityClass {name} is not in the input, so its pods have priority 0."] = None
        if not self._translator.namespaces and _reads_namespace_labels(pod):
            self._notes["A namespaceSelector reads labels that are not in the input. Add namespaces to it."] = None
        return pod

    def _request(self, document: Document, pod: Pod) -> list[dict[str, Any]]:
        try:
            try:
                return [self._translator.request(pod).event]
            except UnsupportedError as cause:
                request = self._translator.unplaceable_request(pod, cause).event
                self._notes[f"{document.fault(cause)}. No node will take it."] = None
                return [request]
        except MalformedError:
            raise
        except UntranslatableError as error:
            self._notes[f"{document.fault(error)}. It is left out."] = None
            return []

    def _adoption(self, pod: Pod) -> dict[str, Any]:
        if pod.belongs_to_its_node:
            self._counts["{} DaemonSet or static pod(s) keep their nodes from being emptied. See --fold-daemons."] += 1
        else:
            try:
                self._translator.storage.constraints(pod)
            except UnsupportedError:
                self._counts[
                    "{} pod(s) can't be moved, as their volumes are unknown. Add pv and pvc to the input."
                ] += 1
        return self._translator.adoption(pod).event

    def _node(self, document: Document, node: Node, folded: Counter[str], read: set[str]) -> dict[str, Any]:
        """`read` has the labels that some pod's rules read."""
        try:
            event = node_update(node)
            if self._translator.cell:
                event["cell"] = self._translator.cell
            if folded:
                event["resources"] = resources.written(Counter(resources.allocatable(node)) - folded)
            if len(labels := event["labels"]) > MAX_LABELS:
                kept = sorted(labels, key=lambda key: key not in read and key not in names.OF_NODES)[:MAX_LABELS]
                if read.isdisjoint(labels.keys() - kept):
                    event["labels"] = {key: labels[key] for key in kept}
                    self._counts[
                        f"{{}} node(s) have over {MAX_LABELS} labels. Some that no pod reads are left out."
                    ] += 1
            decode(msgspec.json.encode(event))
        except Rejection as rejection:
            raise document.fault(rejection.message) from None
        except UntranslatableError as error:
            raise document.fault(error) from None
        return event


def _reads_namespace_labels(pod: Pod) -> bool:
    """Other than its name, which is known without it."""
    affinity = pod.spec.affinity
    terms = (*affinity.pod_affinity.required, *affinity.pod_anti_affinity.required) if affinity else ()
    selectors = [term.namespace_selector for term in terms if term.namespace_selector]
    keys = {key for it in selectors for key in (*it.match_labels, *(each.key for each in it.match_expressions))}
    return bool(keys - {names.NAME_LABEL})


def _check_total(workloads: Iterable[tuple[Document, Workload]]) -> None:
    total = 0
    for document, workload in workloads:
        if (total := total + workload.size) > MAX_WAITING_TASKS:
            raise document.fault(f"its replicas make {total:,} pods, past the limit of {MAX_WAITING_TASKS:,}")
