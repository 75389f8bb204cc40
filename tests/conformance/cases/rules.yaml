# Where rules meet: gangs, preemption, replacing, stopping, adoption, reservations and limits.

- name: a gang counts no rounds until it is complete
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.request, task: g1, job: train, resources: {cpu: 1}, gang: {name: g, size: 2}, max_rounds: 1}
    - {at: 3, type: task.request, task: g2, job: train, resources: {cpu: 1}, gang: {name: g, size: 2}, max_rounds: 1}
    - {at: 4, type: task.request, task: g3, job: train, resources: {cpu: 1}, gang: {name: g, size: 2}}
  expect:
    - {type: task.waiting, task: g1, explanation: {cause: gang_incomplete}, at: 0}
    - {type: task.assigned, rounds: 1, at: 3, count: 2}
    - {type: event.rejected, code: invalid, task: g3}
    - {type: event.rejected, count: 1}
    - {type: task.assigned, count: 2}

- name: a gang lands within one rack and is repaired there
  events:
    - {type: node.update, node: n1, labels: {rack: r1}, resources: {cpu: 1}}
    - {type: node.update, node: n2, labels: {rack: r2}, resources: {cpu: 1}}
    - {type: node.update, node: n3, labels: {rack: r2}, resources: {cpu: 1}}
    - {type: task.request, task: g1, job: train, resources: {cpu: 1}, gang: {name: g, size: 2, within: rack}}
    - {type: task.request, task: g2, job: train, resources: {cpu: 1}, gang: {name: g, size: 2, within: rack}}
    - {at: 1, type: node.update, node: n3, state: down}
    - {at: 2, type: task.request, task: g2, attempt: 1, job: train, resources: {cpu: 1}, gang: {name: g, size: 2, within: rack}}
    - {at: 4, type: node.update, node: n4, labels: {rack: r2}, resources: {cpu: 1}}
  expect:
    - {type: task.assigned, task: g1, node: n2, at: 0}
    - {type: task.assigned, task: g2, node: n3, at: 0}
    - {type: task.evicted, task: g2, reason: node_down}
    - {type: task.evicted, count: 1}
    - {type: task.assigned, task: g2, attempt: 1, node: n4, at: 4}

- name: one member's deadline fails the gang, but an invalid member does not
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.request, task: g1, job: train, gang: {name: g, size: 3}}
    - {type: task.request, task: g2, job: train, gang: {name: g, size: 3}, timeout: 4}
    - {at: 1, type: task.request, task: g3, job: train, gang: {name: g, size: 3}, priority: 1}
  expect:
    - {type: event.rejected, code: invalid, task: g3, message: {has: priority}}
    - {type: event.rejected, count: 1}
    - {type: task.failed, task: g3, reason: invalid, at: 1}
    - {type: task.failed, task: g2, reason: deadline_exceeded, explanation: {cause: gang_incomplete}, at: 4}
    - {type: task.failed, task: g1, reason: gang_failed, at: 4}
    - {type: task.assigned, count: 0}

- name: a gang preempts only when all of it is then placed
  events:
    - {type: node.update, node: n1, resources: {cpu: 2}}
    - {type: node.update, node: n2, resources: {cpu: 2}}
    - {type: task.request, task: spot, resources: {cpu: 2}, preemptible: true}
    - {type: task.request, task: fixed, resources: {cpu: 2}}
    - {at: 1, type: task.request, task: g1, job: train, resources: {cpu: 2}, priority: 5, gang: {name: g, size: 2}}
    - {type: task.request, task: g2, job: train, resources: {cpu: 2}, priority: 5, gang: {name: g, size: 2}}
    - {at: 3, type: node.update, node: n3, resources: {cpu: 2}}
  expect:
    - {type: task.waiting, job: train, explanation: {cause: gang_no_fit}, count: 2}
    - {type: task.evicted, task: spot, reason: preempted, at: 3}
    - {type: task.evicted, count: 1}
    - {type: task.assigned, task: g1, node: n3, at: 3}
    - {type: task.assigned, task: g2, node: n1, after: [{task: spot, attempt: 0}], at: 3}

- name: a victim takes its gang along and frees the other node in the same round
  events:
    - {type: node.update, node: n1, resources: {cpu: 2}}
    - {type: node.update, node: n2, resources: {cpu: 2}}
    - {type: task.request, task: g1, job: train, resources: {cpu: 2}, preemptible: true, gang: {name: g, size: 2}}
    - {type: task.request, task: g2, job: train, resources: {cpu: 2}, preemptible: true, gang: {name: g, size: 2}}
    - {at: 1, type: task.request, task: plain, resources: {cpu: 2}, max_rounds: 1}
    - {type: task.request, task: urgent, resources: {cpu: 2}, priority: 5}
  expect:
    - {type: task.evicted, job: train, reason: preempted, by: {task: urgent, attempt: 0}, at: 1, count: 2}
    - {type: task.assigned, task: urgent, node: n1, after: [{task: g1, attempt: 0}], at: 1}
    - {type: task.assigned, task: plain, node: n2, after: [{task: g2, attempt: 0}], at: 1}

- name: preempting for a port evicts only its holder, and never an equal
  events:
    - {type: node.update, node: n1, resources: {cpu: 8}}
    - {type: task.request, task: holder, static_ports: [80], priority: 2, preemptible: true}
    - {type: task.request, task: bystander, resources: {cpu: 1}, preemptible: true}
    - {at: 1, type: task.request, task: equal, static_ports: [80], priority: 2, max_rounds: 1}
    - {at: 2, type: task.request, task: urgent, static_ports: [80], priority: 3}
  expect:
    - {type: task.failed, task: equal, explanation: {ruled_out: {ports: 1}}}
    - {type: task.evicted, task: holder, reason: preempted, seq: 4, at: 2}
    - {type: task.evicted, count: 1}
    - {type: task.assigned, task: urgent, ports: [], after: [{task: holder, attempt: 0}], seq: 5}

- name: preempting for distinct happens on the node of the task in the way
  events:
    - {type: node.update, node: n1, labels: {rack: r1}, resources: {cpu: 4}}
    - {type: node.update, node: n2, labels: {rack: r1}, resources: {cpu: 4}}
    - {type: task.request, task: other, job: etl, preemptible: true, preferred_node: n1}
    - {type: task.request, task: w1, job: web, priority: 1, preemptible: true, preferred_node: n2}
    - {at: 1, type: task.request, task: w2, job: web, priority: 5, distinct: [{by: rack}]}
  expect:
    - {type: task.evicted, task: w1, node: n2, reason: preempted}
    - {type: task.evicted, count: 1}
    - {type: task.assigned, task: w2, node: n2, at: 1}

- name: preempting for a whole GPU clears one device and spares the higher priority
  events:
    - {type: node.update, node: n1, resources: {gpu: 2}}
    - {type: task.request, task: a, resources: {gpu: 0.5}, priority: 1, preemptible: true}
    - {type: task.request, task: b, resources: {gpu: 0.5}, priority: 1, preemptible: true}
    - {at: 1, type: task.request, task: c, resources: {gpu: 0.5}, priority: 2, preemptible: true}
    - {at: 2, type: task.request, task: urgent, resources: {gpu: 1}, priority: 9}
  expect:
    - {type: task.assigned, task: c, gpus: [1]}
    - {type: task.evicted, task: {one_of: [a, b]}, reason: preempted, count: 2}
    - {type: task.evicted, count: 2}
    - {type: task.assigned, task: urgent, gpus: [0], at: 2}

- name: a replacement reuses the old room and port, or leaves the old task alone
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.request, task: old, resources: {cpu: 3}, static_ports: [80]}
    - {at: 1, type: task.request, task: huge, resources: {cpu: 5}, replaces: old, max_rounds: 1}
    - {at: 2, type: task.request, task: new, resources: {cpu: 4}, static_ports: [80], replaces: old}
    - {at: 3, type: task.request, task: late, resources: {cpu: 1}, replaces: old, max_rounds: 1}
  expect:
    - {type: task.failed, task: huge, reason: max_rounds_exceeded}
    - {type: task.evicted, task: old, reason: replaced, by: {task: new, attempt: 0}, seq: 3, at: 2}
    - {type: task.assigned, task: new, after: [{task: old, attempt: 0}], seq: 4, at: 2}
    - {type: task.failed, task: late, reason: max_rounds_exceeded}

- name: a higher attempt replaces the placed one, which stops until its release
  events:
    - {type: node.update, node: n1, resources: {cpu: 2}}
    - {type: task.request, task: a, resources: {cpu: 2}}
    - {at: 1, type: task.request, task: a, attempt: 1, resources: {cpu: 2}}
    - {at: 2, type: task.request, task: b}
    - {at: 3, type: task.release, task: a}
    - {at: 4, type: task.request, task: c}
    - {type: task.request, task: d, resources: {cpu: 1}, max_rounds: 1}
  expect:
    - {type: task.evicted, task: a, attempt: 0, reason: replaced, by: {task: a, attempt: 1}, at: 1}
    - {type: task.assigned, task: a, attempt: 1, after: [{task: a, attempt: 0}], at: 1}
    - {type: task.assigned, task: b, after: [{task: a, attempt: 0}]}
    - {type: task.assigned, task: c, after: []}
    - {type: task.released, count: 0}
    - {type: task.failed, task: d, reason: max_rounds_exceeded}

- name: the stop grace runs only once the node is back up
  events:
    - {type: policy.update, stop_grace: 20s}
    - {type: node.update, node: n1, resources: {cpu: 2}}
    - {type: task.request, task: a, resources: {cpu: 2}}
    - {at: 1, type: node.update, node: n1, state: down}
    - {at: 100, type: node.update, node: n1, state: ready}
    - {at: 119, type: task.request, task: b, resources: {cpu: 2}}
    - {at: 121, type: task.request, task: c}
  expect:
    - {type: task.evicted, task: a, reason: node_down, at: 1}
    - {type: task.assigned, task: b, after: [{task: a, attempt: 0}], at: 119}
    - {type: task.assigned, task: c, after: [], at: 121}

- name: an adoption waits for its node or fails at the timeout
  events:
    - {type: task.adopt, task: a, node: n1, resources: {cpu: 3}}
    - {type: task.adopt, task: lost, node: n9}
    - {type: task.request, task: b, resources: {cpu: 2}}
    - {at: 2, type: node.update, node: n1, resources: {cpu: 4}}
    - {at: 5, type: task.release, task: a}
  expect:
    - {type: task.adopted, task: a, node: n1, at: 2}
    - {type: task.released, task: a, at: 5}
    - {type: task.assigned, task: b, at: 5}
    - {type: task.failed, task: lost, reason: deadline_exceeded, explanation: {cause: unknown_node}, at: 300}

- name: adoption may overfill a node, which then takes nothing until it drains
  events:
    - {type: node.update, node: n1, state: cordoned, resources: {cpu: 4, gpu: 3}}
    - {type: task.adopt, task: a, node: n1, resources: {cpu: 3, gpu: 1}, gpus: [1]}
    - {type: task.adopt, task: b, node: n1, resources: {cpu: 2}}
    - {type: task.adopt, task: c, node: n1, resources: {cpu: 1}}
    - {at: 1, type: node.update, node: n1, state: ready}
    - {type: task.request, task: d, resources: {cpu: 1, gpu: 2}}
    - {at: 2, type: task.release, task: b}
    - {at: 3, type: task.release, task: c}
  expect:
    - {type: task.adopted, node: n1, at: 0, count: 3}
    - {type: task.adopted, task: a, gpus: [1]}
    - {type: task.evicted, count: 0}
    - {type: task.assigned, task: d, gpus: [0, 2], at: 3}

- name: a reservation takes the closest node and binds only tasks behind it
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: node.update, node: n2, resources: {cpu: 4}}
    - {type: task.request, task: a, resources: {cpu: 3}}
    - {type: task.request, task: b, resources: {cpu: 2}}
    - {type: task.request, task: large, resources: {cpu: 4}}
    - {at: 9, type: task.request, task: early, resources: {cpu: 1}, runtime: 500ms}
    - {at: 11, type: task.request, task: s1, resources: {cpu: 1}}
    - {at: 12, type: task.request, task: s2, resources: {cpu: 1}}
    - {at: 13, type: task.request, task: ahead, resources: {cpu: 1}, priority: 1, runtime: 1}
    - {at: 15, type: task.release, task: b}
    - {at: 16, type: task.release, task: a}
  expect:
    - {type: task.assigned, task: early, node: n2, at: 9}
    - {type: task.assigned, task: s1, node: n1, at: 11}
    - {type: task.waiting, task: s2, explanation: {ruled_out: {"resource:cpu": 1, reserved: 1}}}
    - {type: task.assigned, task: ahead, node: n2, at: 13}
    - {type: task.assigned, task: large, node: n2, at: 15}
    - {type: task.assigned, task: s2, node: n1, at: 16}

- name: neighbors waits for the other job, then shares its zone but not its node
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 4}}
    - {type: node.update, node: n2, zone: b, resources: {cpu: 4}}
    - {type: node.update, node: n3, zone: b, resources: {cpu: 4}}
    - {type: task.request, task: filler, resources: {cpu: 2}, preferred_node: n3}
    - {type: task.request, task: app, job: app, neighbors: [{job: db, by: zone, min: 1}, {job: db, max: 0}]}
    - {at: 1.5, type: task.request, task: db1, job: db, preferred_node: n2}
    - {at: 3, type: task.release, task: db1}
  expect:
    - {type: task.waiting, task: app, explanation: {ruled_out: {"neighbors:0": 3}}}
    - {type: task.assigned, task: app, node: n3, at: 1.5}
    - {type: task.evicted, count: 0}

- name: affinity ranks below zone spread and above node spread
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 4}}
    - {type: node.update, node: n2, zone: a, labels: {disk: ssd}, resources: {cpu: 4}}
    - {type: node.update, node: n3, zone: b, resources: {cpu: 4}}
    - {type: task.request, task: w1, job: web, spread: [zone, node], affinities: &ssd [{attribute: disk, op: "==", value: ssd, weight: 50}]}
    - {type: task.request, task: w2, job: web, spread: [zone, node], affinities: *ssd}
    - {type: task.request, task: w3, job: web, spread: [zone, node], affinities: *ssd}
    - {type: task.request, task: w4, job: web, spread: [zone, node], affinities: *ssd}
    - {type: task.request, task: w5, job: web, spread: [zone, node], affinities: [{attribute: zone, op: "==", value: a, weight: -1}]}
  expect:
    - {type: task.assigned, task: {one_of: [w1, w3]}, node: n2, count: 2}
    - {type: task.assigned, task: {one_of: [w2, w4, w5]}, node: n3, count: 3}

- name: every taint must be tolerated, and a new one evicts nothing
  events:
    - {type: node.update, node: n1, taints: [gpu, spot], resources: {cpu: 4}}
    - {type: task.request, task: some, tolerations: [gpu], preferred_node: n1}
    - {type: task.request, task: all, tolerations: [spot, gpu, spare]}
    - {at: 2, type: node.update, node: n1, taints: [gpu]}
    - {at: 3, type: node.update, node: n1, taints: [repair]}
  expect:
    - {type: task.waiting, task: some, explanation: {ruled_out: {taint: 1}}}
    - {type: task.assigned, task: all, at: 0}
    - {type: task.assigned, task: some, at: 2}
    - {type: task.evicted, count: 0}

- name: a shrinking revocable pool sheds the lowest priority and newest first
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}, revocable: {cpu: 4}}
    - {type: task.request, task: r1, resources: {cpu: 1}, revocable: true}
    - {type: task.request, task: plain, resources: {cpu: 1}}
    - {type: task.request, task: spill, resources: {cpu: 1}, max_rounds: 1}
    - {at: 1, type: task.request, task: r2, resources: {cpu: 1}, revocable: true}
    - {at: 2, type: task.request, task: r3, resources: {cpu: 1}, revocable: true, priority: 5}
    - {at: 3, type: node.update, node: n1, revocable: {cpu: 2}}
    - {at: 4, type: node.update, node: n1, revocable: {cpu: 1}}
  expect:
    - {type: task.assigned, count: 4}
    - {type: task.failed, task: spill, explanation: {ruled_out: {"resource:cpu": 1}}}
    - {type: task.evicted, task: r2, reason: revoked, at: 3}
    - {type: task.evicted, task: r1, reason: revoked, at: 4}
    - {type: task.evicted, count: 2}

- name: a relabelled node takes its counts with it
  events:
    - {type: node.update, node: n1, labels: {rack: r1}, resources: {cpu: 4}}
    - {type: node.update, node: n2, labels: {rack: r1}, resources: {cpu: 4}}
    - {type: node.update, node: n3, resources: {cpu: 4}}
    - {type: task.request, task: w1, job: web, distinct: [{by: rack}]}
    - {type: task.request, task: w2, job: web, distinct: [{by: rack}]}
    - {at: 2.5, type: node.update, node: n1, labels: {rack: r2}}
    - {at: 3, type: node.update, node: n1, labels: {rack: r1}}
    - {type: node.update, node: n3, labels: {rack: r2}}
    - {type: task.request, task: w3, job: web, distinct: [{by: rack}]}
  expect:
    - {type: task.waiting, task: w2, explanation: {ruled_out: {"distinct:0": 3}}}
    - {type: task.assigned, task: w2, node: n2, at: 2.5}
    - {type: task.assigned, task: w3, node: n3, at: 3}
    - {type: task.evicted, count: 0}

- name: a value at a limit passes and one past it is too large
  events:
    - {type: node.update, node: n1, resources: {gpu: 65}}
    - {type: node.update, node: n2, resources: {gpu: 64, disk: 1Pi}}
    - {type: task.request, task: edge, resources: {gpu: 1, disk: 1Pi}, timeout: 365d}
    - {type: task.request, task: wide, resources: {disk: 1025Ti}}
    - {type: task.request, task: slow, timeout: 366d}
    - {type: task.request, task: crowd, job: train, gang: {name: g, size: 10001}}
  expect:
    - {type: task.assigned, task: edge, node: n2}
    - {type: event.rejected, code: too_large, count: 4}
    - {type: event.rejected, count: 4}
    - {type: task.failed, task: {one_of: [wide, slow, crowd]}, reason: invalid, at: 0, count: 3}
