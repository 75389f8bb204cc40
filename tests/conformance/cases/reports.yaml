# Faults that users reported against other schedulers, restated in this project's terms.
# Sizes are chosen for the test, and the expected result is ours.

- name: a rolling update leaves the spread even
  origin: https://github.com/kubernetes/kubernetes/issues/98215
  events:
    - {type: policy.update, strategy: binpack}
    - {type: node.update, node: n1, resources: {cpu: 8}}
    - {type: node.update, node: n2, resources: {cpu: 8}}
    - {type: node.update, node: n3, resources: {cpu: 8}}
    - {type: task.request, task: old1, job: web, resources: {cpu: 1}, spread: [node]}
    - {type: task.request, task: old2, job: web, resources: {cpu: 1}, spread: [node]}
    - {type: task.request, task: old3, job: web, resources: {cpu: 1}, spread: [node]}
    - {type: task.request, task: old4, job: web, resources: {cpu: 1}, spread: [node]}
    - {type: task.request, task: old5, job: web, resources: {cpu: 1}, spread: [node]}
    - {at: 1, type: task.request, task: new1, job: web, resources: {cpu: 1}, spread: [node], replaces: old1}
    - {at: 2, type: task.request, task: new2, job: web, resources: {cpu: 1}, spread: [node], replaces: old2}
    - {at: 3, type: task.request, task: new3, job: web, resources: {cpu: 1}, spread: [node], replaces: old3}
    - {at: 4, type: task.request, task: new4, job: web, resources: {cpu: 1}, spread: [node], replaces: old4}
    - {at: 5, type: task.request, task: new5, job: web, resources: {cpu: 1}, spread: [node], replaces: old5}
  expect:
    - {type: task.assigned, task: {one_of: [old1, old4, new1, new4]}, node: n1, count: 4}
    - {type: task.assigned, task: {one_of: [old2, old5, new2, new5]}, node: n2, count: 4}
    - {type: task.assigned, task: {one_of: [old3, new3]}, node: n3, count: 2}
    - {type: task.evicted, reason: replaced, count: 5}

- name: one per zone does not stop a task from replacing itself
  origin: https://github.com/hashicorp/nomad/issues/3067
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 4}}
    - {type: node.update, node: n2, zone: b, resources: {cpu: 4}}
    - {type: node.update, node: n3, zone: c, resources: {cpu: 4}}
    - {type: task.request, task: w1, job: web, resources: {cpu: 1}, distinct: [{by: zone}]}
    - {type: task.request, task: w2, job: web, resources: {cpu: 1}, distinct: [{by: zone}]}
    - {type: task.request, task: w3, job: web, resources: {cpu: 1}, distinct: [{by: zone}]}
    - {at: 1, type: task.request, task: w3, attempt: 1, job: web, resources: {cpu: 1}, distinct: [{by: zone}]}
    - {at: 2, type: task.request, task: w1, attempt: 1, job: web, resources: {cpu: 1}, distinct: [{by: zone}]}
    - {at: 3, type: task.request, task: w2, attempt: 1, job: web, resources: {cpu: 1}, distinct: [{by: zone}]}
    - {at: 4, type: task.request, task: w4, job: web, resources: {cpu: 1}, distinct: [{by: zone}], max_rounds: 1}
  expect:
    - {type: task.assigned, task: w3, attempt: 1, node: n3, at: 1}
    - {type: task.assigned, task: w1, attempt: 1, node: n1, at: 2}
    - {type: task.assigned, task: w2, attempt: 1, node: n2, at: 3}
    - {type: task.evicted, attempt: 0, reason: replaced, count: 3}
    - {type: task.failed, task: w4, explanation: {ruled_out: {"distinct:0": 3}}}

- name: a stream of small tasks does not starve a large one
  origin: https://github.com/volcano-sh/volcano/issues/2045
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.request, task: a1, resources: {cpu: 1}, runtime: 20}
    - {type: task.request, task: a2, resources: {cpu: 1}, runtime: 30}
    - {type: task.request, task: a3, resources: {cpu: 1}, runtime: 40}
    - {type: task.request, task: a4, resources: {cpu: 1}, runtime: 50}
    - {at: 1, type: task.request, task: large, resources: {cpu: 4}, runtime: 10}
    - {at: 15, type: task.request, task: b1, resources: {cpu: 1}}
    - {at: 25, type: task.request, task: b2, resources: {cpu: 1}}
    - {at: 35, type: task.request, task: b3, resources: {cpu: 1}}
    - {at: 45, type: task.request, task: b4, resources: {cpu: 1}}
  expect:
    - {type: task.waiting, task: b2, explanation: {ruled_out: {reserved: 1}}}
    - {type: task.assigned, task: large, at: 50}
    - {type: task.assigned, task: {one_of: [b1, b2, b3, b4]}, at: 60, count: 4}

- name: a task too large for any node holds nobody up
  origin: https://github.com/volcano-sh/volcano/issues/1119
  events:
    - {type: node.update, node: n1, resources: {gpu: 4}}
    - {type: node.update, node: n2, resources: {gpu: 1}}
    - {type: task.request, task: five, resources: {gpu: 5}}
    - {type: task.request, task: one, resources: {gpu: 1}}
    - {at: 15, type: task.request, task: three, resources: {gpu: 3}}
    - {type: task.request, task: another, resources: {gpu: 1}}
  expect:
    - {type: task.assigned, task: one, node: n1, gpus: [0], at: 0}
    - {type: task.assigned, task: three, node: n1, gpus: [1, 2, 3], at: 15}  # nothing was reserved
    - {type: task.assigned, task: another, node: n2, at: 15}
    - {type: task.failed, task: five, reason: deadline_exceeded, at: 300}

- name: one round never gives a static port out twice on a node
  origin: https://github.com/hashicorp/nomad/issues/25413
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: node.update, node: n2, resources: {cpu: 4}}
    - {type: node.update, node: n3, resources: {cpu: 4}}
    - {type: task.request, task: w1, job: web, static_ports: [8080]}
    - {type: task.request, task: w2, job: web, static_ports: [8080]}
    - {type: task.request, task: w3, job: web, static_ports: [8080]}
    - {type: task.request, task: w4, job: web, static_ports: [8080]}
  expect:
    - {type: task.assigned, node: n1}
    - {type: task.assigned, node: n2}
    - {type: task.assigned, node: n3}
    - {type: task.waiting, task: w4, explanation: {nodes: 3, ruled_out: {ports: 3}}}

- name: tenths of a CPU keep fitting after releases
  origin: https://github.com/ray-project/ray/pull/8192
  events:
    - {type: node.update, node: n1, resources: {cpu: 0.3}}
    - {type: task.request, task: a1, resources: {cpu: 0.1}, runtime: 1}
    - {type: task.request, task: a2, resources: {cpu: 0.1}, runtime: 1}
    - {type: task.request, task: a3, resources: {cpu: 0.1}, runtime: 1}
    - {at: 2, type: task.request, task: b1, resources: {cpu: 0.1}, runtime: 1}
    - {type: task.request, task: b2, resources: {cpu: 0.1}, runtime: 1}
    - {type: task.request, task: b3, resources: {cpu: 0.1}, runtime: 1}
    - {at: 4, type: task.request, task: whole, resources: {cpu: 0.3}}
    - {type: task.request, task: extra, resources: {cpu: 0.001}, max_rounds: 1}
  expect:
    - {type: task.assigned, at: 0, count: 3}
    - {type: task.assigned, at: 2, count: 3}
    - {type: task.assigned, task: whole, at: 4}
    - {type: task.failed, task: extra, reason: max_rounds_exceeded}

- name: two interleaved gangs run one after the other
  origin: https://github.com/volcano-sh/volcano/issues/3373
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {type: node.update, node: n2, resources: {cpu: 1}}
    - {type: node.update, node: n3, resources: {cpu: 1}}
    - {type: node.update, node: n4, resources: {cpu: 1}}
    - {type: task.request, task: a1, job: a, resources: {cpu: 1}, gang: {name: g, size: 4}, runtime: 5}
    - {type: task.request, task: b1, job: b, resources: {cpu: 1}, gang: {name: g, size: 4}}
    - {type: task.request, task: a2, job: a, resources: {cpu: 1}, gang: {name: g, size: 4}, runtime: 6}
    - {type: task.request, task: b2, job: b, resources: {cpu: 1}, gang: {name: g, size: 4}}
    - {type: task.request, task: a3, job: a, resources: {cpu: 1}, gang: {name: g, size: 4}, runtime: 7}
    - {type: task.request, task: b3, job: b, resources: {cpu: 1}, gang: {name: g, size: 4}}
    - {type: task.request, task: b4, job: b, resources: {cpu: 1}, gang: {name: g, size: 4}}
    - {type: task.request, task: a4, job: a, resources: {cpu: 1}, gang: {name: g, size: 4}, runtime: 8}
  expect:
    - {type: task.assigned, job: a, at: 0, count: 4}
    - {type: task.waiting, job: b, explanation: {cause: gang_no_fit}, count: 4}
    - {type: task.assigned, job: b, at: 8, count: 4}

- name: no eviction when it would not make enough room
  origin: https://github.com/volcano-sh/volcano/issues/5022
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.request, task: fixed, resources: {cpu: 2}}
    - {type: task.request, task: spot, resources: {cpu: 2}, preemptible: true}
    - {at: 1, type: task.request, task: urgent, resources: {cpu: 3}, priority: 9}
    - {at: 5, type: task.release, task: fixed}
  expect:
    - {type: task.waiting, task: urgent, at: 1}
    - {type: task.evicted, task: spot, reason: preempted, at: 5}  # only once it helps
    - {type: task.evicted, count: 1}
    - {type: task.assigned, task: urgent, at: 5}
