"""What a pod's volumes ask of its node."""

from typing import Any, TypeAlias

from placement_worker.cluster.selectors import Postings
from placement_worker.events.values import show
from placement_worker.kubernetes import names, selectors
from placement_worker.kubernetes.errors import UnsupportedError
from placement_worker.kubernetes.objects import PersistentVolume, PersistentVolumeClaim, Pod
from placement_worker.kubernetes.selectors import Constraints

ClaimKey: TypeAlias = tuple[str, str]  # its namespace and name

_ZONE, _REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
_TOPOLOGY = {  # each key, and the one that stands in for it on a node that lacks it
    _ZONE: None,
    _REGION: None,
    "failure-domain.beta.kubernetes.io/zone": _ZONE,
    "failure-domain.beta.kubernetes.io/region": _REGION,
}


def claims_of(pod: Pod) -> list[ClaimKey]:
    meta = pod.metadata
    return [
        (meta.namespace, claim.claim_name if (claim := each.persistent_volume_claim) else f"{meta.name}-{each.name}")
        for each in pod.spec.volumes
        if each.persistent_volume_claim is not None or each.ephemeral is not None
    ]


class Storage:
    def __init__(self) -> None:
        self._claims: dict[ClaimKey, PersistentVolumeClaim] = {}
        self._volumes: dict[str, PersistentVolume] = {}
        self._by_volume: Postings[ClaimKey] = Postings()

    def put_claim(self, claim: PersistentVolumeClaim, is_gone: bool = False) -> None:
        key = claim.metadata.namespace, claim.metadata.name
        if old := self._claims.pop(key, None):
            self._by_volume.remove(key, [old.spec.volume_name])
        if not is_gone:
            self._claims[key] = claim
            self._by_volume.add(key, [claim.spec.volume_name])

    def put_volume(self, volume: PersistentVolume, is_gone: bool = False) -> None:
        self._volumes.pop(volume.metadata.name, None)
        if not is_gone:
            self._volumes[volume.metadata.name] = volume

    def claims_on(self, volume: str) -> list[ClaimKey]:
        return list(self._by_volume.under([volume]))

    def constraints(self, pod: Pod) -> Constraints:
        """Raises UnsupportedError."""
        for each in pod.spec.volumes:
            if each.aws_elastic_block_store or each.gce_persistent_disk or each.iscsi or each.rbd:
                raise UnsupportedError(f"volume {show(each.name)} is an inline disk; use a PersistentVolumeClaim")
            if each.ephemeral is not None:
                self._check_owner(pod, f"{pod.metadata.name}-{each.name}")
        found: Constraints = []
        for key in claims_of(pod):
            volume = self._bound_volume(key)
            asked = [*selectors.of_volume_selector(volume.spec.node_affinity.required), *_zones(volume)]
            found += [each for each in asked if each not in found]
        return found

    def sole_claims(self, pod: Pod) -> list[str]:
        """Those that only one pod may use at a time."""
        known = [(key, claim) for key in claims_of(pod) if (claim := self._claims.get(key))]
        return sorted({"/".join(key) for key, claim in known if "ReadWriteOncePod" in claim.spec.access_modes})

    def _check_owner(self, pod: Pod, name: str) -> None:
        claim = self._claims.get((pod.metadata.namespace, name))
        if claim is not None and ((owner := claim.metadata.controller) is None or owner.uid != pod.metadata.uid):
            raise UnsupportedError(f"PersistentVolumeClaim {show(name)} was not made for this pod")

    def _bound_volume(self, key: ClaimKey) -> PersistentVolume:
        claim, subject = self._claims.get(key), f'PersistentVolumeClaim "{key[1]}"'
        if claim is None:
            raise UnsupportedError(f"{subject} was not found")
        if claim.metadata.deletion_timestamp is not None:
            raise UnsupportedError(f"{subject} is being deleted")
        is_bound = claim.status.phase == "Bound" or "pv.kubernetes.io/bind-completed" in claim.metadata.annotations
        if not (claim.spec.volume_name and is_bound) or claim.status.phase == "Lost":
            raise UnsupportedError(f"{subject} is unbound, and this scheduler binds no volumes")
        if (volume := self._volumes.get(claim.spec.volume_name)) is None:
            raise UnsupportedError(f'PersistentVolume "{claim.spec.volume_name}" of {subject} was not found')
        return volume


def keep_apart(sole_claims: list[str]) -> list[dict[str, Any]]:
    match = [{"attribute": names.SOLE_CLAIMS, "op": "contains_any", "value": sole_claims}]
    return [{"by": names.node_label(names.CLUSTER), "match": match, "max": 0}] if sole_claims else []


def _zones(volume: PersistentVolume) -> Constraints:
    """A node with no topology label at all passes: its cluster is taken to have one zone."""
    found: Constraints = []
    for key, stand_in in _TOPOLOGY.items():
        values = [each.strip() for each in volume.metadata.labels.get(key, "").split("__")]
        if all(values):
            groups = [[_among(key, values)], [_absent(each) for each in _TOPOLOGY]]
            found += selectors.either([*groups, [_absent(key), _among(stand_in, values)]] if stand_in else groups)
    return found


def _among(key: str, values: list[str]) -> dict[str, Any]:
    return {"attribute": names.node_label(key), "op": "in", "value": values}


def _absent(key: str) -> dict[str, Any]:
    return {"attribute": names.node_label(key), "op": "not_exists"}
