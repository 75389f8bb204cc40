# Task updates, bad GPUs, leases and resetting the policy. The expectations are model-labelled.

- name: a raised priority moves a waiting task up, and it keeps its arrival
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {type: task.request, task: busy, resources: {cpu: 1}, runtime: 5}
    - {at: 1, type: task.request, task: first, resources: {cpu: 1}, runtime: 1}
    - {type: task.request, task: second, resources: {cpu: 1}, runtime: 1}
    - {type: task.request, task: high, priority: 9, resources: {cpu: 1}, runtime: 1}
    - {at: 2, type: task.update, task: second, priority: 9}
  expect:
    - {type: task.updated, task: second, attempt: 0, fields: [priority], at: 2}
    - {type: task.assigned, task: second, at: 5}
    - {type: task.assigned, task: high, at: 6}
    - {type: task.assigned, task: first, at: 7}

- name: a placed task that becomes preemptible is preempted at once
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {type: task.request, task: old, priority: 8, resources: {cpu: 1}}
    - {at: 1, type: task.request, task: new, priority: 5, resources: {cpu: 1}}
    - {at: 3, type: task.update, task: old, priority: 1, preemptible: true, labels: {}, timeout: 1}
  expect:
    - {type: task.updated, task: old, fields: [preemptible, priority], at: 3}
    - {type: task.evicted, task: old, reason: preempted, at: 3}
    - {type: task.assigned, task: new, at: 3}

- name: a task that grows stays on its node
  origin: https://github.com/hashicorp/nomad/issues/5856
  events:
    - {type: node.update, node: n1, resources: {cpu: 8}}
    - {type: task.request, task: api, resources: {cpu: 2}}
    - {type: task.request, task: cron, resources: {cpu: 1}}
    - {at: 1, type: node.update, node: n2, resources: {cpu: 4}}
    - {at: 2, type: task.update, task: api, resources: {cpu: 3}}
    - {at: 3, type: task.request, task: five, resources: {cpu: 5}}
    - {at: 4, type: task.update, task: api, resources: {cpu: 2}}
  expect:
    - {type: task.updated, task: api, fields: [resources], resources: {cpu: {one_of: [3, "3", 3000m]}}, at: 2}
    - {type: task.assigned, task: api, count: 1}
    - {type: task.evicted, count: 0}
    - {type: task.assigned, task: five, node: n1, at: 4}

- name: growth that does not fit changes nothing, unless it is forced
  events:
    - {type: node.update, node: n1, resources: {cpu: 4, gpu: 2}}
    - {type: task.request, task: a, resources: {cpu: 2, gpu: 1}}
    - {type: task.request, task: b, resources: {cpu: 1}}
    - {at: 1, type: task.update, task: a, priority: 3, resources: {cpu: 4, gpu: 1}}
    - {at: 2, type: task.update, task: a, resources: {cpu: 2, gpu: 2}, force: true}
    - {at: 3, type: task.update, task: a, priority: 3, resources: {cpu: 4, gpu: 1}, force: true}
    - {at: 4, type: task.release, task: b}
    - {type: task.request, task: c, resources: {cpu: 1}, max_rounds: 1}
  expect:
    - {type: event.rejected, task: a, code: conflict}
    - {type: event.rejected, task: a, code: invalid}
    - {type: task.updated, count: 1}
    - {type: task.updated, fields: [priority, resources], at: 3}
    - {type: task.failed, task: a, count: 0}
    - {type: task.evicted, count: 0}
    - {type: task.failed, task: c, reason: max_rounds_exceeded}

- name: late and repeated updates are judged field by field
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.request, task: a, resources: {cpu: 1}}
    - {at: 1, type: task.update, task: a, version: 3, priority: 30}
    - {at: 2, type: task.update, task: a, version: 2, priority: 20, labels: {stage: two}}
    - {at: 3, type: task.update, task: a, version: 3, priority: 31}
    - {at: 4, type: task.update, task: a, version: 4, priority: 30}
    - {at: 5, type: task.update, task: a, priority: 10}
  expect:
    - {type: task.updated, fields: [priority], at: 1}
    - {type: task.updated, fields: [labels], at: 2}
    - {type: task.updated, fields: [priority], at: 5}
    - {type: task.updated, count: 3}

- name: the original request may come again after an update
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.request, task: a, priority: 1, resources: {cpu: 1}}
    - {at: 1, type: task.update, task: a, resources: {cpu: 4}}
    - {at: 2, type: task.request, task: a, priority: 1, resources: {cpu: 1}}
    - {at: 3, type: task.request, task: a, priority: 2, resources: {cpu: 1}}
    - {at: 4, type: task.request, task: b, resources: {cpu: 1}, max_rounds: 1}
  expect:
    - {type: event.rejected, code: conflict, source: {line: 5}}
    - {type: event.rejected, count: 1}
    - {type: task.failed, task: b, reason: max_rounds_exceeded}

- name: an update needs a live attempt
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.update, task: early, priority: 1}
    - {type: task.request, task: early}
    - {type: task.request, task: done, runtime: 1}
    - {type: task.request, task: retried, attempt: 2}
    - {at: 2, type: task.update, task: done, priority: 1}
    - {type: task.update, task: retried, priority: 1}
    - {type: task.update, task: retried, attempt: 2, priority: 1}
  expect:
    - {type: event.rejected, task: {one_of: [early, done]}, code: unknown_task, count: 2}
    - {type: event.rejected, task: retried, code: conflict}
    - {type: task.updated, task: retried, attempt: 2}
    - {type: task.assigned, task: early}
    - {type: task.failed, count: 0}

- name: a new timeout is counted from arrival
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {at: 10, type: task.request, task: longer, resources: {cpu: 2}, timeout: 20}
    - {type: task.request, task: shorter, resources: {cpu: 2}}
    - {at: 25, type: task.update, task: longer, timeout: 60}
    - {type: task.update, task: shorter, timeout: 5}
  expect:
    - {type: task.updated, fields: [timeout], count: 2}
    - {type: task.failed, task: longer, reason: deadline_exceeded, at: 70}
    - {type: task.failed, task: shorter, reason: deadline_exceeded, at: 25}

- name: new labels replace the old, and bind only later placements
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.request, task: a, labels: {phase: warmup}}
    - {type: task.request, task: shy, neighbors: [{match: [{attribute: serving, op: exists}], max: 0, mutual: true}]}
    - {type: task.request, task: later, neighbors: [{match: [{attribute: phase, op: exists}], max: 0}, {match: [{attribute: serving, op: exists}], min: 1}]}
    - {at: 6, type: task.update, task: a, labels: {serving: true}}
  expect:
    - {type: task.updated, task: a, fields: [labels]}
    - {type: task.assigned, task: later, at: 6}
    - {type: task.evicted, count: 0}

- name: a gang changes priority as one, late members included
  events:
    - {type: node.update, node: n1, resources: {cpu: 3}}
    - {type: task.request, task: filler, priority: 2, preemptible: true, resources: {cpu: 3}}
    - &member {type: task.request, task: g1, job: train, resources: {cpu: 1}, gang: {name: g, size: 3}}
    - {<<: *member, task: g2}
    - {at: 1, type: task.update, task: g2, priority: 7}
    - {<<: *member, at: 2, task: g3}
  expect:
    - {type: task.updated, task: g1, fields: [priority], at: 1}
    - {type: task.updated, task: g2, fields: [priority], at: 1}
    - {type: task.evicted, task: filler, at: 2}
    - {type: task.assigned, job: train, at: 2, count: 3}

- name: a broken GPU loses its own task, and the healthy one goes on
  origin: https://github.com/kubernetes/kubernetes/issues/92592
  events:
    - {type: node.update, node: n1, resources: {gpu: 2}}
    - {type: task.request, task: unlucky, resources: {gpu: 1}}
    - {type: task.request, task: lucky, resources: {gpu: 1}, runtime: 5}
    - {at: 1, type: node.update, node: n1, bad_gpus: [0]}
    - {at: 2, type: task.request, task: next, resources: {gpu: 1}}
    - {type: task.request, task: last, resources: {gpu: 0.5}}
    - {at: 8, type: node.update, node: n1, bad_gpus: []}
  expect:
    - {type: task.evicted, task: unlucky, reason: revoked, at: 1}
    - {type: task.evicted, count: 1}
    - {type: task.assigned, task: next, gpus: [1], at: 5}
    - {type: task.assigned, task: last, gpus: [0], at: 8}

- name: a node goes silent, is lost, and comes back
  events:
    - {type: policy.update, lease_grace: 20}
    - {type: node.update, node: n1, lease: 10, resources: {cpu: 4}}
    - {type: task.request, task: a, resources: {cpu: 1}}
    - {at: 15, type: task.request, task: b, resources: {cpu: 1}}
    - {at: 50, type: node.update, node: n1}
  expect:
    - {type: node.status, node: n1, status: silent, task: null, at: 10, seq: 2}
    - {type: task.waiting, task: b, explanation: {ruled_out: {state: 1}}}
    - {type: node.status, node: n1, status: lost, at: 30, seq: 4}
    - {type: task.evicted, task: a, reason: node_down, at: 30, seq: 5}
    - {type: node.status, node: n1, status: alive, at: 50}
    - {type: task.assigned, task: b, after: [{task: a, attempt: 0}], at: 50}
    - {type: node.status, count: 3}

- name: bare, stale and last-moment updates renew a lease
  events:
    - {type: node.update, node: n1, version: 5, state: ready, lease: 10, resources: {cpu: 4}}
    - {at: 8, type: node.update, node: n1}
    - {at: 16, type: node.update, node: n1, version: 4, state: down}
    - {at: 26, type: node.update, node: n1}
    - {at: 40, type: task.release, task: nobody}
  expect:
    - {type: node.status, status: silent, at: 36}
    - {type: node.status, count: 1}

- name: a short silence evicts nothing, and the node keeps its own state
  events:
    - {type: node.update, node: n1, state: cordoned, lease: 10, resources: {cpu: 4}}
    - {type: task.adopt, task: a, node: n1}
    - {at: 309, type: node.update, node: n1, lease: 0}
    - {at: 1000, type: task.request, task: b, max_rounds: 1}
  expect:
    - {type: node.status, status: silent, at: 10}
    - {type: node.status, status: alive, at: 309}
    - {type: node.status, count: 2}
    - {type: task.evicted, count: 0}
    - {type: task.failed, task: b, explanation: {ruled_out: {state: 1}}}

- name: when most nodes fall silent none is lost, and the grace starts again afterwards
  events:
    - {type: policy.update, lease_grace: 20}
    - {type: node.update, node: n1, lease: 10, resources: {cpu: 4}}
    - {type: node.update, node: n2, lease: 10, resources: {cpu: 4}}
    - {type: node.update, node: n3, lease: 10, resources: {cpu: 4}}
    - {type: node.update, node: n4, lease: 1h, resources: {cpu: 4}}
    - {type: task.adopt, task: a, node: n1}
    - {at: 100, type: node.update, node: n3, lease: 1h}
    - {at: 115, type: node.update, node: n2, lease: 1h}
    - {at: 200, type: node.update, node: n4}
  expect:
    - {type: node.status, status: silent, at: 10, count: 3}
    - {type: node.status, status: lost, count: 1}
    - {type: node.status, node: n1, status: lost, at: 120}
    - {type: task.evicted, task: a, reason: node_down, at: 120}

- name: down nodes have no lease running, and do not hide a network fault
  events:
    - {type: policy.update, lease_grace: 20}
    - &leased {type: node.update, node: n1, lease: 10, resources: {cpu: 4}}
    - {<<: *leased, node: n2}
    - {<<: *leased, node: n3}
    - {<<: *leased, node: d1, state: down}
    - {<<: *leased, node: d2, state: down}
    - {<<: *leased, node: d3, state: down}
    - {at: 100, type: task.release, task: nobody}
  expect:
    - {type: node.status, node: {one_of: [n1, n2, n3]}, status: silent, count: 3}
    - {type: node.status, count: 3}

- name: a lease does not lapse after the last input, and is at least a second
  events:
    - {type: node.update, node: n1, lease: 10, resources: {cpu: 4}}
    - {type: node.update, node: n2, lease: 500ms, resources: {cpu: 4}}
    - {at: 5, type: task.request, task: a, resources: {cpu: 4}, runtime: 100}
    - {type: task.request, task: b, resources: {cpu: 4}}
  expect:
    - {type: event.rejected, code: invalid, message: {has: lease}}
    - {type: node.status, count: 0}
    - {type: task.assigned, task: b, node: n1, at: 105}

- name: reset puts the policy back before the given fields apply
  events:
    - {type: policy.update, strategy: binpack, max_rounds: 1, roles: {batch: {suppressed: true}}}
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: node.update, node: n2, resources: {cpu: 4}}
    - {type: task.request, task: a, resources: {cpu: 1}}
    - {at: 1, type: policy.update, reset: true, timeout: 30}
    - {type: task.request, task: b, role: batch, resources: {cpu: 1}}
    - {type: task.request, task: huge, resources: {cpu: 9}}
  expect:
    - {type: task.assigned, task: b, node: n2}
    - {type: task.failed, task: huge, reason: deadline_exceeded, at: 31}
