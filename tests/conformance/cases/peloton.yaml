- name: peloton-fits-resources-and-ports
  origin: "Peloton, TestAssignment (fits): a try that fails takes nothing"
  events:
    - {type: policy.update, max_rounds: 1}
    - {type: node.update, node: h1, resources: {cpu: 1, memory: "2Mi"}, ports: ["31000-31019"]}
    - {type: task.request, task: t1, resources: {cpu: 1, memory: "1Mi"}, ports: 10}
    - {type: task.request, task: t2, resources: {cpu: 1, memory: "1Mi"}, ports: 10}
    - {type: task.request, task: t3, resources: {memory: "1Mi"}, ports: 11}
    - {at: 1, type: task.request, task: t4, resources: {memory: "1Mi"}, ports: 10}
    - {type: task.request, task: t5, ports: 1}
  expect:
    - {type: task.assigned, task: t1, node: h1}
    - {type: task.failed, task: t2, reason: max_rounds_exceeded, explanation: {ruled_out: {"resource:cpu": 1}}}
    - {type: task.failed, task: t3, reason: max_rounds_exceeded, explanation: {ruled_out: {ports: 1}}}
    - {type: task.assigned, task: t4, node: h1}
    - {type: task.failed, task: t5, reason: max_rounds_exceeded, explanation: {ruled_out: {ports: 1}}}

- name: peloton-pack-until-hosts-are-full
  origin: "Peloton, TestBatchPlacePackLoadedHost, TestBatchGetTaskPlacementsPackFreeHost and TestEnginePlaceSubsetOfTasksDueToInsufficientResources"
  events:
    - {type: policy.update, strategy: binpack, max_rounds: 1}
    - {type: node.update, node: h1, resources: {cpu: 48, memory: "128Gi"}, ports: ["31000-31009"]}
    - {type: node.update, node: h2, resources: {cpu: 48, memory: "128Gi"}, ports: ["31000-31009"]}
    - {type: task.request, task: big1, resources: {cpu: 32, memory: "4Gi"}, ports: 3, runtime: 1}
    - {type: task.request, task: big2, resources: {cpu: 32, memory: "4Gi"}, ports: 3, runtime: 1}
    - {type: task.request, task: big3, resources: {cpu: 32, memory: "4Gi"}, ports: 3, runtime: 1}
    - {at: 2, type: task.request, task: small1, resources: {cpu: 5, memory: "4Gi"}, ports: 3}
    - {type: task.request, task: small2, resources: {cpu: 5, memory: "4Gi"}, ports: 3}
  expect:
    - {type: task.assigned, task: big1, node: h1}
    - {type: task.assigned, task: big2, node: h2}
    - {type: task.failed, task: big3, reason: max_rounds_exceeded, explanation: {ruled_out: {"resource:cpu": 2}}, rounds: 1, at: 0}
    - {type: task.assigned, task: small1, node: h1}
    - {type: task.assigned, task: small2, node: h1}
    - {type: task.waiting, count: 0}

- name: peloton-spread-job-over-hosts
  origin: "Peloton, TestBatchGetTaskPlacementsSpread; differs: spread is soft, so all five are placed, and it takes distinct to leave two out as Peloton does"
  events:
    - {type: policy.update, strategy: binpack, max_rounds: 1}
    - {type: node.update, node: h1, resources: {cpu: 48, memory: "128Gi"}, ports: ["31000-31009"]}
    - {type: node.update, node: h2, resources: {cpu: 48, memory: "128Gi"}, ports: ["31000-31009"]}
    - {type: node.update, node: h3, resources: {cpu: 48, memory: "128Gi"}, ports: ["31000-31009"]}
    - {type: task.request, task: soft1, resources: {cpu: 5}, job: first, spread: [node]}
    - {type: task.request, task: soft2, resources: {cpu: 5}, job: first, spread: [node]}
    - {type: task.request, task: soft3, resources: {cpu: 5}, job: first, spread: [node]}
    - {type: task.request, task: soft4, resources: {cpu: 5}, job: first, spread: [node]}
    - {type: task.request, task: soft5, resources: {cpu: 5}, job: first, spread: [node]}
    - {at: 1, type: task.request, task: hard1, resources: {cpu: 5}, job: second, distinct: [{by: node}]}
    - {type: task.request, task: hard2, resources: {cpu: 5}, job: second, distinct: [{by: node}]}
    - {type: task.request, task: hard3, resources: {cpu: 5}, job: second, distinct: [{by: node}]}
    - {type: task.request, task: hard4, resources: {cpu: 5}, job: second, distinct: [{by: node}]}
    - {type: task.request, task: hard5, resources: {cpu: 5}, job: second, distinct: [{by: node}]}
  expect:
    - {type: task.assigned, task: soft1, node: h1}
    - {type: task.assigned, task: soft2, node: h2}
    - {type: task.assigned, task: soft3, node: h3}
    - {type: task.assigned, task: soft4, node: h1}
    - {type: task.assigned, task: soft5, node: h2}
    - {type: task.assigned, task: hard1, node: h1}
    - {type: task.assigned, task: hard2, node: h2}
    - {type: task.assigned, task: hard3, node: h3}
    - {type: task.failed, task: hard4, reason: max_rounds_exceeded, explanation: {ruled_out: {"distinct:0": 3}}}
    - {type: task.failed, task: hard5, reason: max_rounds_exceeded, explanation: {ruled_out: {"distinct:0": 3}}}

- name: peloton-rounds-run-out
  origin: "Peloton, TestTask_PastMaxRounds, with the engine test's limits of 1, 5 and none"
  events:
    - {type: policy.update, max_rounds: 5}
    - {type: node.update, node: h1, resources: {cpu: 4}}
    - {type: task.request, task: one, resources: {cpu: 32}, max_rounds: 1}
    - {type: task.request, task: three, resources: {cpu: 32}, max_rounds: 3}
    - {type: task.request, task: five, resources: {cpu: 32}}
    - {type: task.request, task: unlimited, resources: {cpu: 32}, max_rounds: 0, timeout: "25s"}
    - {at: 0.25, type: node.update, node: h1, resources: {cpu: 8}}
    - {at: 0.5, type: node.update, node: h1, resources: {cpu: 16}}
  expect:
    - {type: task.failed, task: one, reason: max_rounds_exceeded, at: 0, rounds: 1}
    - {type: task.failed, task: three, reason: max_rounds_exceeded, explanation: {ruled_out: {"resource:cpu": 1}}, at: 2, rounds: 3}
    - {type: task.failed, task: five, reason: max_rounds_exceeded, at: 4, rounds: 5}
    - {type: task.failed, task: unlimited, reason: deadline_exceeded, at: 25}
    - {type: task.waiting, task: one, count: 0}
    - {type: task.waiting, count: 3}

- name: peloton-deadline-passes-with-no-hosts
  origin: "Peloton, TestEnginePlaceNoHostsMakesTaskExceedDeadline and TestTask_PastDeadline; the deadline's own instant is already too late"
  events:
    - {type: task.request, task: fixed, deadline: "2026-01-01T00:00:03Z"}
    - {type: task.request, task: earlier-of-two, timeout: "30s", deadline: "2026-01-01T01:00:04+01:00"}
    - {type: task.request, task: on-the-dot, timeout: "5s"}
    - {type: task.request, task: in-time, timeout: "6s"}
    - {at: 5, type: node.update, node: h1, resources: {cpu: 48, memory: "128Gi"}, ports: ["31000-31009"]}
  expect:
    - {type: task.failed, task: fixed, reason: deadline_exceeded, at: 3, explanation: {cause: no_fit, nodes: 0}}
    - {type: task.failed, task: earlier-of-two, reason: deadline_exceeded, at: 4}
    - {type: task.failed, task: on-the-dot, reason: deadline_exceeded, at: 5}
    - {type: task.assigned, task: in-time, node: h1, at: 5}
    - {type: task.assigned, count: 1}

- name: peloton-desired-host-present-or-absent
  origin: "Peloton, TestEnginePlaceInPlaceUpdateTasks (three hosts, not twelve) and TestEnginePlaceTaskExceedMaxRoundsAndGetsPlaced"
  events:
    - {type: node.update, node: h1, resources: {cpu: 48, memory: "128Gi"}, ports: ["31000-31009"]}
    - {type: node.update, node: h2, resources: {cpu: 48, memory: "128Gi"}, ports: ["31000-31009"]}
    - {type: node.update, node: h3, resources: {cpu: 48, memory: "128Gi"}, ports: ["31000-31009"]}
    - {type: task.request, task: keep1, resources: {cpu: 1}, preferred_node: h3, preferred_wait: "20s"}
    - {type: task.request, task: keep2, resources: {cpu: 1}, preferred_node: h2, preferred_wait: "20s"}
    - {type: task.request, task: keep3, resources: {cpu: 1}, preferred_node: h1, preferred_wait: "20s"}
    - {type: task.request, task: move1, resources: {cpu: 1}, preferred_node: gone1, preferred_wait: "20s"}
    - {type: task.request, task: move2, resources: {cpu: 1}, preferred_node: gone2, preferred_wait: "20s"}
    - {type: task.request, task: move3, resources: {cpu: 1}, preferred_node: gone3, preferred_wait: "20s"}
    - {type: task.request, task: last-round, resources: {cpu: 1}, preferred_node: gone4, preferred_wait: "20s", max_rounds: 5}
  expect:
    - {type: task.assigned, task: keep1, node: h3, at: 0}
    - {type: task.assigned, task: keep2, node: h2, at: 0}
    - {type: task.assigned, task: keep3, node: h1, at: 0}
    - {type: task.waiting, explanation: {cause: preferred_node}, count: 4}
    - {type: task.assigned, task: last-round, node: h1, at: 4, rounds: 5}
    - {type: task.assigned, task: move1, node: h2, at: 20}
    - {type: task.assigned, task: move2, node: h3, at: 20}
    - {type: task.assigned, task: move3, node: h1, at: 20}

- name: peloton-desired-host-has-its-own-deadline
  origin: "Peloton, TestAssignment (past deadline) and TestEnginePlaceTaskExceedMaxPlacementDeadlineGetsPlaced; differs: the wait extends the policy's timeout, but not a task's own"
  events:
    - {type: policy.update, timeout: "5s"}
    - {type: node.update, node: h1, resources: {cpu: 4}}
    - {type: node.update, node: h2, resources: {cpu: 4}}
    - {type: task.adopt, task: load, node: h1, resources: {cpu: 4}}
    - {at: 1, type: task.request, task: plain, resources: {cpu: 4}, constraints: [{attribute: node, op: "==", value: h1}]}
    - {type: task.request, task: patient, resources: {cpu: 2}, preferred_node: h1, preferred_wait: "1m"}
    - {type: task.request, task: hurried, resources: {cpu: 2}, preferred_node: h1, preferred_wait: "1m", timeout: "10s"}
    - {type: task.request, task: oversize, resources: {cpu: 8}, preferred_node: h1, preferred_wait: "20s"}
    - {at: 30, type: task.release, task: load}
  expect:
    - {type: task.failed, task: plain, reason: deadline_exceeded, at: 6}
    - {type: task.assigned, task: hurried, node: h2, at: 10}
    - {type: task.failed, task: oversize, reason: deadline_exceeded, at: 26}
    - {type: task.assigned, task: patient, node: h1, at: 30}

- name: peloton-revocable-and-ordinary-pools
  origin: "Peloton, TestEnginePlaceCallToStrategy and assignment.go (revocable is part of a task's needs); the pool arithmetic is ours"
  events:
    - {type: policy.update, max_rounds: 1}
    - {type: node.update, node: h1, resources: {cpu: 8, memory: "8Gi"}}
    - {type: node.update, node: h2, resources: {cpu: 2, memory: "4Gi"}, revocable: {cpu: 4}}
    - {type: task.adopt, task: load, node: h2, resources: {cpu: 2, memory: "1Gi"}}
    - {at: 1, type: task.request, task: r1, resources: {cpu: 3, memory: "1Gi"}, revocable: true}
    - {type: task.request, task: r2, resources: {cpu: 2}, revocable: true}
    - {type: task.request, task: r3, resources: {cpu: 1, memory: "3Gi"}, revocable: true}
    - {type: task.request, task: ordinary, resources: {cpu: 1}, constraints: [{attribute: node, op: "==", value: h2}]}
    - {at: 2, type: task.request, task: r4, resources: {cpu: 1, memory: "2Gi"}, revocable: true}
  expect:
    - {type: task.assigned, task: r1, node: h2}
    - {type: task.failed, task: r2, reason: max_rounds_exceeded, explanation: {ruled_out: {revocable: 1, "resource:cpu": 1}}}
    - {type: task.failed, task: r3, reason: max_rounds_exceeded, explanation: {ruled_out: {revocable: 1, "resource:memory": 1}}}
    - {type: task.failed, task: ordinary, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1, "resource:cpu": 1}}}
    - {type: task.assigned, task: r4, node: h2}

- name: peloton-every-need-is-checked
  origin: "Peloton, TestAssignment (placement needs) with the suite's stock task; its host rule is a constraint here and its task rule is neighbors"
  events:
    - {type: policy.update, max_rounds: 1}
    - {type: node.update, node: h1, resources: {cpu: 48, memory: "128Gi", disk: "6Ti", gpu: 16}, ports: ["31000-31009"]}
    - {type: node.update, node: h2, resources: {cpu: 48, memory: "128Gi", disk: "6Ti", gpu: 16, fds: 1024}, ports: ["31000-31009"], labels: {pool: canary}}
    - {type: node.update, node: h3, resources: {cpu: 48, memory: "128Gi", disk: "6Ti", gpu: 16, fds: 1024}, ports: ["31000-31009"]}
    - {type: node.update, node: h4, resources: {cpu: 48, memory: "128Gi", disk: "6Ti", gpu: 16, fds: 1024}, ports: ["31000-31009"]}
    - {type: task.adopt, task: noisy1, node: h3, job: noisy}
    - {type: task.adopt, task: load, node: h4, resources: {cpu: 8}}
    - {at: 1, type: task.request, task: t1, resources: {cpu: 32, memory: "4Gi", disk: "1Gi", gpu: 10, fds: 32}, ports: 3, constraints: [{any_of: [[{attribute: pool, op: "!=", value: canary}]]}], neighbors: [{job: noisy, max: 0}], metadata: {run: abc-1}}
    - {type: task.request, task: t2, resources: {cpu: 32, memory: "4Gi", disk: "1Gi", gpu: 10, fds: 32}, ports: 3, constraints: [{any_of: [[{attribute: pool, op: "!=", value: canary}]]}], neighbors: [{job: noisy, max: 0}], metadata: {run: abc-1}}
  expect:
    - {type: task.assigned, task: t1, node: h4, hostname: h4, gpus: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], metadata: {run: abc-1}}
    - {type: task.failed, task: t2, reason: max_rounds_exceeded, explanation: {nodes: 4, ruled_out: {"resource:fds": 1, "constraint:0": 1, "neighbors:0": 1, "resource:cpu": 1}}, metadata: {run: abc-1}}
