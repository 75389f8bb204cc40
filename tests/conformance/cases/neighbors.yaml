# Values as people type them, task labels, neighbors, skew and shares. The expectations are model-labelled.

- name: keywords may be in any case, and = means ==
  events:
    - {type: policy.update, strategy: BinPack}
    - {type: node.update, node: n1, state: Cordoned, labels: {disk: ssd}, resources: {cpu: 4}}
    - {type: node.update, node: n2, state: READY, labels: {disk: hdd}, resources: {cpu: 4}}
    - {type: node.update, node: n3, labels: {disk: ssd}, resources: {cpu: 4}}
    - {type: task.request, task: a, resources: {cpu: 1}, constraints: [{attribute: disk, op: "=", value: ssd}]}
    - {type: task.request, task: b, job: j, resources: {cpu: 1}, constraints: [{attribute: disk, op: EXISTS}], distinct: [{by: node, scope: Group}]}
    - {at: 1, type: task.request, task: a, resources: {cpu: 1}, constraints: [{attribute: disk, op: "==", value: ssd}]}
    - {at: 2, type: task.release, task: a, outcome: Failed}
  expect:
    - {type: task.assigned, node: n3, at: 0, count: 2}
    - {type: task.released, task: a, outcome: failed}

- name: ISO durations and short offsets are read
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {type: task.request, task: a, resources: {cpu: 2}, timeout: PT1M30S}
    - {type: task.request, task: b, resources: {cpu: 2}, timeout: P1DT2H}
    - {type: task.request, task: c, resources: {cpu: 2}, deadline: "2026-01-01T00:00:20+0000"}
    - {type: task.request, task: d, resources: {cpu: 2}, deadline: "2026-01-01T02:00:40+02"}
  expect:
    - {type: task.failed, task: a, reason: deadline_exceeded, at: 90}
    - {type: task.failed, task: b, reason: deadline_exceeded, at: 93600}
    - {type: task.failed, task: c, reason: deadline_exceeded, at: 20}
    - {type: task.failed, task: d, reason: deadline_exceeded, at: 40}

- name: memory in thousandths is read from 1 MiB up, and rounded up to a byte
  events:
    - {type: node.update, node: n1, resources: {memory: 2097153}}
    - {type: task.request, task: a, resources: {memory: 1048576001m}}  # 1 MiB and one byte
    - {type: task.request, task: b, resources: {memory: 1048576001m}, max_rounds: 1}
    - {type: task.request, task: c, resources: {memory: 1048576000m}}
    - {type: task.request, task: typo, resources: {memory: 512m}}
  expect:
    - {type: task.assigned, task: {one_of: [a, c]}, count: 2}
    - {type: task.failed, task: b, reason: max_rounds_exceeded}
    - {type: event.rejected, task: typo, code: invalid}
    - {type: event.rejected, count: 1}

- name: three thirds fill one GPU, and a tiny share is not nothing
  origin: https://github.com/ray-project/ray/issues/20933
  events:
    - {type: node.update, node: n1, resources: {gpu: 1}}
    - {type: task.request, task: a, resources: {gpu: 0.3333333333333333}}
    - {type: task.request, task: b, resources: {gpu: 0.3333333333333333}}
    - {type: task.request, task: c, resources: {gpu: 0.3333333333333333}}
    - {type: task.request, task: crumb1, resources: {gpu: 0.0004}}
    - {type: task.request, task: crumb2, resources: {gpu: 0.0004}, max_rounds: 1}
  expect:
    - {type: task.assigned, gpus: [0], at: 0, count: 4}
    - {type: task.failed, task: crumb2, reason: max_rounds_exceeded}

- name: a misspelt resource is told the nearest listed one
  events:
    - {type: node.update, node: n1, resources: {cpu: 4, memory: 8Gi}}
    - {type: task.request, task: a, resources: {memroy: 1Gi}}
  expect:
    - {type: task.waiting, task: a, message: {has: memroy}, explanation: {ruled_out: {"resource:memroy": 1}}}
    - {type: task.waiting, task: a, message: {has: memory}}

- name: match counts tasks by label, across jobs
  events:
    - {type: node.update, node: n1, resources: {cpu: 8}}
    - {type: node.update, node: n2, resources: {cpu: 8}}
    - {type: node.update, node: n3, labels: {tier: cache}, resources: {cpu: 8}}
    - {type: task.adopt, task: r1, job: one, node: n1, labels: {tier: cache}}
    - {type: task.adopt, task: r2, job: two, node: n2, labels: {tier: cache}}
    - {type: task.adopt, task: r3, node: n2, labels: {tier: cache}}
    - {type: task.adopt, task: other, node: n3, labels: {tier: web}, resources: {cpu: 4}}
    - {type: task.request, task: near, neighbors: [{match: [{attribute: tier, op: "==", value: cache}], min: 2}]}
    - {type: task.request, task: far, neighbors: [{match: [{attribute: tier, op: "==", value: cache}], max: 0}]}
  expect:
    - {type: task.assigned, task: near, node: n2}
    - {type: task.assigned, task: far, node: n3}

- name: job and match must both hold, and an empty match counts every task
  events:
    - {type: node.update, node: n1, resources: {cpu: 8}}
    - {type: node.update, node: n2, resources: {cpu: 8}}
    - {type: node.update, node: n3, resources: {cpu: 8}}
    - {type: task.adopt, task: a, job: db, node: n1, labels: {part: replica}}
    - {type: task.adopt, task: b, job: bus, node: n2, labels: {part: primary}}
    - {type: task.adopt, task: c, job: db, node: n3, labels: {part: primary}}
    - {type: task.request, task: backup, neighbors: [{job: db, match: [{attribute: part, op: "==", value: primary}], min: 1}]}
    - {type: task.request, task: hermit, neighbors: [{match: [], max: 0}]}
    - {at: 5, type: task.release, task: b}
  expect:
    - {type: task.assigned, task: backup, node: n3}
    - {type: task.waiting, task: hermit, explanation: {ruled_out: {"neighbors:0": 3}}}
    - {type: task.assigned, task: hermit, node: n2, at: 5}

- name: a running task's mutual rule keeps a later task away
  origin: https://github.com/hashicorp/nomad/issues/28280
  events:
    - {type: policy.update, strategy: binpack}
    - {type: node.update, node: n1, resources: {cpu: 8}}
    - {type: node.update, node: n2, resources: {cpu: 8}}
    - {type: task.request, task: ledger, job: ledger, resources: {cpu: 2}, neighbors: [{job: encoder, max: 0, mutual: true}]}
    - {at: 1, type: task.request, task: encoder, job: encoder, resources: {cpu: 1}}
    - {type: task.request, task: quiet, job: quiet, resources: {cpu: 1}}
  expect:
    - {type: task.assigned, task: ledger, node: n1}
    - {type: task.assigned, task: encoder, node: n2}
    - {type: task.assigned, task: quiet, node: n1}

- name: an adopted task shuns a whole zone until it is released
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 8}}
    - {type: node.update, node: n2, zone: a, resources: {cpu: 8}}
    - {type: task.adopt, task: early, node: n2, labels: {app: noisy}}
    - {type: task.adopt, task: db, node: n1, neighbors: [{match: [{attribute: app, op: "==", value: noisy}], by: zone, max: 0, mutual: true}]}
    - {at: 1, type: task.request, task: late, labels: {app: noisy}}
    - {at: 7, type: task.release, task: db}
  expect:
    - {type: task.adopted, count: 2}
    - {type: task.evicted, count: 0}
    - {type: task.waiting, task: late, explanation: {ruled_out: {shunned: 2}}}
    - {type: task.assigned, task: late, at: 7}

- name: a task that only shuns can be preempted
  events:
    - {type: node.update, node: n1, resources: {cpu: 8}}
    - {type: task.request, task: shy, preemptible: true, resources: {cpu: 1}, neighbors: [{job: urgent, max: 0, mutual: true}]}
    - {type: task.request, task: bystander, preemptible: true, resources: {cpu: 1}}
    - {at: 1, type: task.request, task: u, job: urgent, priority: 5, resources: {cpu: 1}}
  expect:
    - {type: task.evicted, task: shy, reason: preempted}
    - {type: task.evicted, count: 1}
    - {type: task.assigned, task: u, at: 1}

- name: a task does not shun its own replacement
  events:
    - {type: node.update, node: n1, resources: {cpu: 8}}
    - {type: task.request, task: a, job: solo, neighbors: [{job: solo, max: 0, mutual: true}]}
    - {at: 1, type: task.request, task: a, attempt: 1, job: solo, neighbors: [{job: solo, max: 0, mutual: true}]}
    - {at: 2, type: task.request, task: ruled, job: solo, neighbors: [{job: solo, max: 0}]}
    - {type: task.request, task: plain, job: solo}
  expect:
    - {type: task.assigned, task: a, attempt: 1, at: 1}
    - {type: task.waiting, task: ruled, explanation: {ruled_out: {"neighbors:0": 1}}}
    - {type: task.waiting, task: plain, explanation: {ruled_out: {shunned: 1}}}

- name: or_first starts only a task that its own entry would count
  events:
    - {type: node.update, node: n0, resources: {cpu: 8}}
    - {type: node.update, node: n1, labels: {rack: r1}, resources: {cpu: 8}}
    - {type: node.update, node: n2, labels: {rack: r2}, resources: {cpu: 8}}
    - {type: task.request, task: client, labels: {app: client}, resources: {cpu: 1}, neighbors: &near [{match: [{attribute: app, op: "==", value: ring}], by: rack, min: 1, or_first: true}]}
    - {at: 3, type: task.request, task: ring1, labels: {app: ring}, resources: {cpu: 1}, neighbors: *near}
    - {at: 4, type: task.request, task: ring2, labels: {app: ring}, resources: {cpu: 1}, neighbors: *near}
  expect:
    - {type: task.waiting, task: client, explanation: {ruled_out: {"neighbors:0": 3}}}
    - {type: task.assigned, task: ring1, node: n1, at: 3}
    - {type: task.assigned, task: client, node: n1, at: 3}
    - {type: task.assigned, task: ring2, node: n1, at: 4}

- name: allow_missing lets a node without the attribute count nothing
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 8}}
    - {type: node.update, node: n2, resources: {cpu: 8}}
    - {type: task.adopt, task: x1, job: x, node: n1}
    - {type: task.adopt, task: x2, job: x, node: n2}
    - {type: task.request, task: strict, neighbors: [{job: x, by: zone, max: 0}], max_rounds: 1}
    - {type: task.request, task: lenient, neighbors: [{job: x, by: zone, max: 0, allow_missing: true}]}
    - {type: task.request, task: close, preferred_node: n2, neighbors: [{job: x, by: zone, min: 1, allow_missing: true}]}
  expect:
    - {type: task.failed, task: strict, explanation: {ruled_out: {"neighbors:0": 2}}}
    - {type: task.assigned, task: lenient, node: n2}
    - {type: task.assigned, task: close, node: n1}

- name: entries that lack what they need are invalid
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 8}}
    - {type: task.request, task: a, neighbors: [{max: 0}]}
    - {type: task.request, task: b, neighbors: [{job: x, max: 1, mutual: true}]}
    - {type: task.request, task: c, neighbors: [{job: x, min: 2, or_first: true}]}
    - {type: task.request, task: d, skew: [{by: zone}]}
    - {type: task.request, task: e, job: j, spread: [{by: node, shares: {n1: 1}}]}
    - {type: task.request, task: f, job: j, spread: [{by: zone, shares: {a: 0}}]}
    - {type: task.request, task: good, skew: [{by: zone, match: []}], neighbors: [{job: x, max: 0, mutual: true}]}
  expect:
    - {type: event.rejected, code: invalid, count: 6}
    - {type: task.failed, reason: invalid, count: 6}
    - {type: task.assigned, task: good}

- name: skew holds a task back while a full zone is behind
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 8}}
    - {type: node.update, node: n2, zone: b, resources: {cpu: 1}}
    - {type: node.update, node: n3, resources: {cpu: 8}}
    - &web {type: task.request, task: w1, job: web, resources: {cpu: 1}, skew: [{by: zone}]}
    - {<<: *web, task: w2}
    - {<<: *web, task: w3}
    - {<<: *web, task: w4}
    - {at: 5, type: node.update, node: n4, zone: b, resources: {cpu: 1}}
  expect:
    - {type: task.assigned, task: {one_of: [w1, w3]}, node: n1, count: 2}
    - {type: task.assigned, task: w2, node: n2}
    - {type: task.waiting, task: w4, explanation: {ruled_out: {"skew:0": 2, "resource:cpu": 1}}}
    - {type: task.assigned, task: w4, node: n4, at: 5}

- name: a zone that is out does not hold back a hard skew
  origin: https://github.com/kubernetes/kubernetes/issues/116978
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 8}}
    - {type: node.update, node: n2, zone: b, resources: {cpu: 8}}
    - {type: node.update, node: n3, zone: c, resources: {cpu: 8}, state: down}
    - &shop {type: task.request, task: s1, job: shop, resources: {cpu: 1}, skew: [{by: zone}]}
    - {<<: *shop, task: s2}
    - {<<: *shop, task: s3}
    - {<<: *shop, task: s4}
    - {<<: *shop, task: s5}
    - {<<: *shop, task: s6}
    - {<<: *shop, task: s7}
    - {<<: *shop, task: s8}
    - {<<: *shop, task: s9}
  expect:
    - {type: task.assigned, node: n1, at: 0, count: 5}
    - {type: task.assigned, node: n2, at: 0, count: 4}

- name: honor says which nodes a skew looks at
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 8}}
    - {type: node.update, node: n2, zone: b, taints: [spot], resources: {cpu: 8}}
    - {type: task.adopt, task: w0, job: web, node: n1}
    - {type: task.request, task: blind, job: web, skew: [{by: zone, honor: [state, constraint]}], max_rounds: 1}
    - {type: task.request, task: usual, job: web, skew: [{by: zone}]}
  expect:
    - {type: task.failed, task: blind, explanation: {ruled_out: {"skew:0": 1, taint: 1}}}
    - {type: task.assigned, task: usual, node: n1}

- name: min_values waits for another zone
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 8}}
    - &pair {type: task.request, task: p1, job: pair, resources: {cpu: 1}, skew: [{by: zone, max: 2, min_values: 2}]}
    - {<<: *pair, task: p2}
    - {<<: *pair, task: p3}
    - {at: 4, type: node.update, node: n2, zone: b, resources: {cpu: 8}}
  expect:
    - {type: task.assigned, node: n1, at: 0, count: 2}
    - {type: task.waiting, task: p3, explanation: {ruled_out: {"skew:0": 1}}}
    - {type: task.assigned, task: p3, node: n2, at: 4}

- name: a skew with match adds the task itself only if it matches
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 8}}
    - {type: node.update, node: n2, zone: b, resources: {cpu: 8}}
    - {type: task.adopt, task: old, job: v1, node: n1, labels: {app: api}}
    - {type: task.request, task: probe, preferred_node: n1, skew: &even [{by: zone, match: [{attribute: app, op: "==", value: api}]}]}
    - {type: task.request, task: new, job: v2, labels: {app: api}, preferred_node: n1, skew: *even}
  expect:
    - {type: task.assigned, task: probe, node: n1}
    - {type: task.assigned, task: new, node: n2}

- name: shares divide a job, and the star covers the rest
  events:
    - {type: node.update, node: n1, zone: a, resources: {cpu: 16}}
    - {type: node.update, node: n2, zone: b, resources: {cpu: 16}}
    - {type: node.update, node: n3, zone: c, resources: {cpu: 16}}
    - &share {type: task.request, task: t0, job: j, resources: {cpu: 1}, spread: [{by: zone, shares: {a: 50, b: 30, "*": 20}}]}
    - {<<: *share, task: t1}
    - {<<: *share, task: t2}
    - {<<: *share, task: t3}
    - {<<: *share, task: t4}
    - {<<: *share, task: t5}
    - {<<: *share, task: t6}
    - {<<: *share, task: t7}
    - {<<: *share, task: t8}
    - {<<: *share, task: t9}
  expect:
    - {type: task.assigned, node: n1, count: 5}
    - {type: task.assigned, node: n2, count: 3}
    - {type: task.assigned, node: n3, count: 2}
    - {type: task.assigned, task: t3, node: n3}

- name: values without a share take only the overflow
  events:
    - {type: policy.update, strategy: binpack}
    - {type: node.update, node: n1, zone: a, resources: {cpu: 8}}
    - {type: node.update, node: n2, zone: b, resources: {cpu: 8}}
    - {type: node.update, node: n3, zone: home, resources: {cpu: 2}}
    - &home {type: task.request, task: t1, job: j, resources: {cpu: 1}, spread: [{by: zone, shares: {home: 1}}]}
    - {<<: *home, task: t2}
    - {<<: *home, task: t3}
    - {<<: *home, task: t4}
  expect:
    - {type: task.assigned, task: {one_of: [t1, t2]}, node: n3, count: 2}
    - {type: task.assigned, task: t3, node: n1}
    - {type: task.assigned, task: t4, node: n2}

- name: a pattern tolerates the taints that it matches whole
  events:
    - {type: node.update, node: n1, taints: [not-team=red], resources: {cpu: 8}}
    - {type: node.update, node: n2, taints: [team=red, spot], resources: {cpu: 8}}
    - {type: task.request, task: half, tolerations: [{matches: "team=.*"}], max_rounds: 1}
    - {type: task.request, task: both, tolerations: [{matches: "team=.*"}, spot]}
    - {type: task.request, task: literal, tolerations: [".*"], max_rounds: 1}
  expect:
    - {type: task.failed, task: {one_of: [half, literal]}, explanation: {ruled_out: {taint: 2}}, count: 2}
    - {type: task.assigned, task: both, node: n2}
