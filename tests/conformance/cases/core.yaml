# Nodes, resources, strategies, waiting, attempts and bad input.

- name: fair takes the lowest usage, then the fewest tasks
  events:
    - {type: node.update, node: n1, resources: {cpu: 8, memory: 8Gi}}
    - {type: node.update, node: n2, resources: {cpu: 4, memory: 4Gi}}
    - {type: task.request, task: a, resources: {cpu: 1, memory: 1Gi}}
    - {type: task.request, task: b, resources: {cpu: 1, memory: 1Gi}}
    - {type: task.request, task: c, resources: {cpu: 1, memory: 1Gi}}
    - {type: task.request, task: d, resources: {cpu: 1, memory: 1Gi}}
    - {type: task.request, task: e, resources: {cpu: 1, memory: 1Gi}}
    - {type: task.request, task: f, resources: {cpu: 1, memory: 1Gi}}
  expect:
    - {type: task.assigned, task: a, attempt: 0, node: n1, cell: default, seq: 1, rounds: 1, at: 0}
    - {type: task.assigned, task: b, node: n2}
    - {type: task.assigned, task: c, node: n1}
    - {type: task.assigned, task: d, node: n2}  # both at 0.25; n2 has fewer tasks
    - {type: task.assigned, task: e, node: n1}
    - {type: task.assigned, task: f, node: n1, seq: 6}
    - {type: task.waiting, count: 0}

- name: ties go to the smallest id by code point
  events:
    - {type: node.update, node: n9, resources: {cpu: 1}}
    - {type: node.update, node: n10, resources: {cpu: 1}}
    - {type: node.update, node: Z1, resources: {cpu: 1}}
    - {type: task.request, task: a}
    - {type: task.request, task: b}
    - {type: task.request, task: c}
  expect:
    - {type: task.assigned, task: a, node: Z1}
    - {type: task.assigned, task: b, node: n10}
    - {type: task.assigned, task: c, node: n9}

- name: binpack takes the fullest node with room, and a task may override it
  events:
    - {type: policy.update, strategy: binpack}
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: node.update, node: n2, resources: {cpu: 4}}
    - {type: node.update, node: n3, resources: {cpu: 4}}
    - {type: task.request, task: a, resources: {cpu: 1}}
    - {type: task.request, task: b, resources: {cpu: 2}}
    - {type: task.request, task: c, resources: {cpu: 2}}
    - {type: task.request, task: d, resources: {cpu: 1}, strategy: fair}
    - {type: task.request, task: e, resources: {cpu: 1}}
    - {type: task.request, task: f, resources: {cpu: 1}}
  expect:
    - {type: task.assigned, task: {one_of: [a, b, e]}, node: n1, count: 3}
    - {type: task.assigned, task: {one_of: [c, f]}, node: n2, count: 2}
    - {type: task.assigned, task: d, node: n3}

- name: new weights change which node is emptier
  events:
    - {type: node.update, node: n1, resources: {cpu: 10, memory: 10Gi}}
    - {type: node.update, node: n2, resources: {cpu: 10, memory: 10Gi}}
    - {type: task.request, task: a, resources: {cpu: 6, memory: 1Gi}}
    - {type: task.request, task: b, resources: {cpu: 1, memory: 4Gi}}
    - {at: 1, type: task.request, task: c}
    - {at: 2, type: policy.update, weights: {cpu: 1, memory: 3}}
    - {type: task.request, task: d}
    - {type: task.request, task: e}
  expect:
    - {type: task.assigned, task: c, node: n2}  # 0.35 against 0.25
    - {type: task.assigned, task: {one_of: [d, e]}, node: n1, count: 2}  # 0.225 against 0.325

- name: every spelling of a quantity adds up exactly
  events:
    - {type: node.update, node: n1, resources: {cpu: 2, memory: 4GiB, disk: "1 GB", fds: "1e3"}}
    - {type: task.request, task: a, resources: {cpu: 1500m, memory: 3gi, disk: 600M, fds: 999}}
    - {type: task.request, task: b, resources: {cpu: 0.5, memory: 1024Mi, disk: 400000000, fds: "1"}}
    - {type: task.request, task: c, resources: {cpu: 0.0001}, max_rounds: 1}
    - {type: task.request, task: d, resources: {memory: 1}, max_rounds: 1}
    - {type: task.request, task: e, resources: {disk: 1}, max_rounds: 1}
    - {type: task.request, task: f, resources: {fds: 1}, max_rounds: 1}
    - {type: task.request, task: g, resources: {fpga: 1}, max_rounds: 1}
  expect:
    - {type: task.assigned, task: {one_of: [a, b]}, at: 0, count: 2}
    - {type: task.failed, task: c, explanation: {ruled_out: {"resource:cpu": 1}}}
    - {type: task.failed, task: d, explanation: {ruled_out: {"resource:memory": 1}}}
    - {type: task.failed, task: e, explanation: {ruled_out: {"resource:disk": 1}}}
    - {type: task.failed, task: f, explanation: {ruled_out: {"resource:fds": 1}}}
    - {type: task.failed, task: g, explanation: {ruled_out: {"resource:fpga": 1}}}

- name: a GPU share takes the fullest device and whole GPUs the lowest free
  events:
    - {type: node.update, node: n1, resources: {gpu: 4}}
    - {type: task.request, task: a, resources: {gpu: 0.5}}
    - {type: task.request, task: b, resources: {gpu: 0.75}}
    - {type: task.request, task: c, resources: {gpu: 0.25}}
    - {type: task.request, task: d, resources: {gpu: 2}}
    - {type: task.request, task: e, resources: {gpu: 0.5}}
  expect:
    - {type: task.assigned, task: a, gpus: [0]}
    - {type: task.assigned, task: b, gpus: [1]}
    - {type: task.assigned, task: c, gpus: [1]}
    - {type: task.assigned, task: d, gpus: [2, 3]}
    - {type: task.assigned, task: e, gpus: [0]}

- name: leftovers of two GPUs do not make one share
  events:
    - {type: node.update, node: n1, resources: {gpu: 2}}
    - {type: task.request, task: a, resources: {gpu: 0.6}}
    - {type: task.request, task: b, resources: {gpu: 0.6}}
    - {type: task.request, task: c, resources: {gpu: 0.6}}
    - {at: 3, type: task.release, task: b}
  expect:
    - {type: task.waiting, task: c, at: 0, explanation: {ruled_out: {"resource:gpu": 1}}}
    - {type: task.assigned, task: c, gpus: [1], at: 3}

- name: a cordoned node keeps its tasks and a down node loses them
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.request, task: a, resources: {cpu: 1}}
    - {at: 1, type: node.update, node: n1, state: cordoned}
    - {type: task.request, task: b, resources: {cpu: 1}}
    - {at: 2, type: node.update, node: n1, state: ready}
    - {at: 3, type: node.update, node: n1, state: down}
    - {type: task.request, task: c, max_rounds: 1}
    - {at: 4, type: node.update, node: n1, state: ready}
  expect:
    - {type: task.waiting, task: b, at: 1, explanation: {cause: no_fit, nodes: 1, ruled_out: {state: 1}}}
    - {type: task.assigned, task: b, at: 2}
    - {type: task.evicted, node: n1, reason: node_down, at: 3, count: 2}
    - {type: task.evicted, count: 2}
    - {type: task.failed, task: c, at: 3, explanation: {ruled_out: {state: 1}}}
    - {type: task.assigned, count: 2}

- name: an update replaces a given field whole and keeps the others
  events:
    - {type: node.update, node: n1, hostname: host-a, resources: {cpu: 2, memory: 2Gi}}
    - {at: 1, type: node.update, node: n1, resources: {cpu: 4}}
    - {type: task.request, task: a, resources: {memory: 1Gi}, max_rounds: 1}
    - {type: task.request, task: b, resources: {cpu: 4}}
  expect:
    - {type: task.failed, task: a, explanation: {ruled_out: {"resource:memory": 1}}}
    - {type: task.assigned, task: b, node: n1, hostname: host-a, at: 1}

- name: node versions count field by field
  events:
    - {type: node.update, node: n1, version: 1, resources: {cpu: 1}}
    - {at: 1, type: node.update, node: n1, version: 5, state: cordoned}
    - {at: 2, type: node.update, node: n1, version: 3, state: ready, resources: {cpu: 4}}
    - {type: task.request, task: a, resources: {cpu: 4}}
    - {at: 3, type: node.update, node: n1, version: 5, state: ready}
    - {at: 4, type: node.update, node: n1, version: 6, state: ready}
  expect:
    - {type: task.waiting, task: a, explanation: {ruled_out: {state: 1}}}
    - {type: task.assigned, task: a, at: 4}

- name: a removal evicts and outranks older updates
  events:
    - {type: node.update, node: n1, version: 5, resources: {cpu: 1}}
    - {type: task.request, task: a, resources: {cpu: 1}}
    - {at: 1, type: node.remove, node: n1, version: 5}
    - {at: 2, type: node.remove, node: n1, version: 7}
    - {at: 3, type: node.update, node: n1, version: 6, resources: {cpu: 1}}
    - {type: task.request, task: b, resources: {cpu: 1}}
    - {at: 4, type: node.remove, node: never-seen}
    - {at: 5, type: node.update, node: n1, version: 8, resources: {cpu: 1}}
  expect:
    - {type: task.evicted, task: a, node: n1, reason: node_removed, at: 2}
    - {type: task.waiting, task: b, explanation: {nodes: 0}}
    - {type: task.assigned, task: b, at: 5}

- name: shrinking a node evicts only tasks on a GPU that is gone
  events:
    - {type: node.update, node: n1, resources: {cpu: 4, gpu: 2}}
    - {type: task.request, task: a, resources: {cpu: 2, gpu: 1}}
    - {type: task.request, task: b, resources: {cpu: 2, gpu: 1}}
    - {at: 1, type: node.update, node: n1, resources: {cpu: 1, gpu: 2}}
    - {at: 2, type: node.update, node: n1, resources: {cpu: 1, gpu: 1}}
    - {at: 3, type: task.request, task: c, resources: {cpu: 1}}
    - {at: 4, type: task.release, task: a}
  expect:
    - {type: task.evicted, task: b, reason: revoked, at: 2}
    - {type: task.evicted, count: 1}
    - {type: task.assigned, task: c, at: 4}

- name: the queue goes by priority, then arrival, and skips what does not fit
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {type: task.request, task: low, resources: {cpu: 1}, priority: -1}
    - {type: task.request, task: plain, resources: {cpu: 1}}
    - {type: task.request, task: z-first, resources: {cpu: 1}, priority: 5}
    - {type: task.request, task: a-second, resources: {cpu: 1}, priority: 5}
    - {type: task.request, task: huge, resources: {cpu: 2}, priority: 9}
    - {at: 1, type: task.release, task: z-first}
    - {at: 2, type: task.release, task: a-second}
    - {at: 3, type: task.release, task: plain}
  expect:
    - {type: task.assigned, task: z-first, at: 0}
    - {type: task.assigned, task: a-second, at: 1}
    - {type: task.assigned, task: plain, at: 2}
    - {type: task.assigned, task: low, at: 3}
    - {type: task.waiting, count: 4}

- name: a preferred node beats the strategy and is waited for only as long as asked
  events:
    - {type: node.update, node: n1, resources: {cpu: 8}}
    - {type: node.update, node: n2, resources: {cpu: 2}}
    - {type: task.request, task: a, resources: {cpu: 1}, preferred_node: n2}
    - {type: task.request, task: b, resources: {cpu: 1}, preferred_node: n2}
    - {type: task.request, task: c, resources: {cpu: 1}, preferred_node: n2}
    - {type: task.request, task: d, resources: {cpu: 1}, preferred_node: n2, preferred_wait: 5s}
    - {type: task.request, task: e, resources: {cpu: 1}, preferred_node: n2, preferred_wait: 5500ms}
    - {at: 2, type: task.release, task: a}
  expect:
    - {type: task.assigned, task: {one_of: [a, b]}, node: n2, at: 0, count: 2}
    - {type: task.assigned, task: c, node: n1, at: 0}
    - {type: task.waiting, task: d, explanation: {cause: preferred_node}}
    - {type: task.assigned, task: d, node: n2, at: 2}
    - {type: task.assigned, task: e, node: n1, at: 5.5}

- name: rounds follow the clock and tries in between are free
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {type: task.request, task: full, resources: {cpu: 1}}
    - {type: task.request, task: once, resources: {cpu: 1}, max_rounds: 1}
    - {type: task.request, task: thrice, resources: {cpu: 1}, max_rounds: 3}
    - {type: task.request, task: lucky, resources: {cpu: 1}, max_rounds: 4}
    - {at: 0.25, type: node.update, node: n1, resources: {cpu: 1.25}}
    - {at: 0.5, type: node.update, node: n1, resources: {cpu: 1.5}}
    - {at: 0.75, type: node.update, node: n1, resources: {cpu: 1.75}}
    - {at: 2.5, type: task.release, task: full}
  expect:
    - {type: task.failed, task: once, reason: max_rounds_exceeded, rounds: 1, at: 0}
    - {type: task.waiting, task: once, count: 0}
    - {type: task.waiting, task: thrice}
    - {type: task.failed, task: thrice, reason: max_rounds_exceeded, rounds: 3, at: 2}
    - {type: task.assigned, task: lucky, rounds: 3, at: 2.5}

- name: the deadline is the earlier of deadline and timeout, else five minutes
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {at: 2, type: task.request, task: a, resources: {cpu: 2}, timeout: 30s}
    - {type: task.request, task: b, resources: {cpu: 2}, timeout: 30, deadline: "2026-01-01T00:00:20Z"}
    - {type: task.request, task: c, resources: {cpu: 2}, timeout: 1500ms, deadline: "2026-01-01T00:00:20Z"}
    - {type: task.request, task: d, resources: {cpu: 2}}
  expect:
    - {type: task.failed, task: a, at: 32}
    - {type: task.failed, task: b, at: 20}
    - {type: task.failed, task: c, at: 3.5, rounds: 2}
    - {type: task.failed, task: d, at: 302}
    - {type: task.failed, reason: deadline_exceeded, explanation: {cause: no_fit}, count: 4}

- name: room that comes exactly at the deadline is too late
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {type: task.request, task: full, resources: {cpu: 1}}
    - {type: task.request, task: a, resources: {cpu: 1}, timeout: 5}
    - {type: task.request, task: b, resources: {cpu: 1}, timeout: 6}
    - {at: 5, type: task.release, task: full}
  expect:
    - {type: task.failed, task: a, reason: deadline_exceeded, at: 5}
    - {type: task.assigned, task: a, count: 0}
    - {type: task.assigned, task: b, at: 5}

- name: a policy change binds later arrivals only and keeps fields it omits
  events:
    - {type: policy.update, timeout: 20s}
    - {type: task.request, task: a}
    - {at: 1, type: policy.update, timeout: 3s}
    - {type: task.request, task: b}
    - {at: 2, type: policy.update, max_rounds: 2}
    - {type: task.request, task: c}
    - {at: 2.5, type: policy.update, max_rounds: 0}
    - {type: task.request, task: d}
  expect:
    - {type: task.failed, task: a, reason: deadline_exceeded, at: 20}
    - {type: task.failed, task: b, reason: deadline_exceeded, at: 4}
    - {type: task.failed, task: c, reason: max_rounds_exceeded, at: 3}
    - {type: task.failed, task: d, reason: deadline_exceeded, at: 5.5}

- name: a release frees room once, cancels a waiting task and may come first
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {type: task.request, task: a, resources: {cpu: 1}}
    - {type: task.request, task: b, resources: {cpu: 1}}
    - {type: task.request, task: c, resources: {cpu: 1}}
    - {type: task.request, task: d, resources: {cpu: 1}}
    - {at: 1, type: task.release, task: b}
    - {at: 2, type: task.release, task: a, outcome: failed}
    - {at: 3, type: task.release, task: a}
    - {at: 4, type: task.release, task: c}
    - {at: 5, type: task.release, task: early}
    - {at: 6, type: task.request, task: early}
  expect:
    - {type: task.failed, task: b, reason: cancelled, at: 1}
    - {type: task.released, task: a, node: n1, outcome: failed, at: 2}
    - {type: task.assigned, task: c, at: 2}
    - {type: task.released, task: c, outcome: finished, at: 4}
    - {type: task.assigned, task: d, at: 4}
    - {type: task.released, count: 2}
    - {type: event.rejected, code: duplicate, task: early}
    - {task: early, count: 1}
    - {type: event.rejected, count: 1}

- name: repeats are ignored, changes conflict and a higher attempt takes over the wait
  events:
    - {type: node.update, node: n1, resources: {cpu: 2}}
    - {type: task.request, task: a, resources: {cpu: 1}}
    - {type: task.request, task: b, resources: {cpu: 5}}
    - {at: 1, type: task.request, task: a, resources: {cpu: 1}}
    - {type: task.request, task: b, resources: {cpu: 5}}
    - {at: 2, type: task.request, task: a, resources: {cpu: 2}}
    - {at: 3, type: task.request, task: b, attempt: 1, resources: {cpu: 1}}
    - {at: 4, type: task.request, task: b, resources: {cpu: 5}}
  expect:
    - {type: task.assigned, task: a}
    - {type: task.waiting, task: b}
    - {type: event.rejected, code: conflict, task: a}
    - {type: task.failed, task: b, attempt: 0, reason: cancelled, at: 3}
    - {type: task.assigned, task: b, attempt: 1, at: 3}
    - {type: event.rejected, code: duplicate, task: b}
    - {type: event.rejected, count: 2}
    - {type: task.failed, count: 1}

- name: cells share no nodes, ids or sequence numbers
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {type: node.update, cell: east, node: n1, resources: {cpu: 2}}
    - {type: task.request, cell: default, task: a, resources: {cpu: 1}}
    - {type: task.request, cell: east, task: a, resources: {cpu: 2}}
    - {type: task.request, cell: west, task: a, max_rounds: 1}
    - {at: 1, type: node.remove, cell: east, node: n1}
    - {at: 2, type: task.release, task: a}
  expect:
    - {type: task.assigned, cell: default, task: a, seq: 1}
    - {type: task.assigned, cell: east, task: a, seq: 1}
    - {type: task.failed, cell: west, task: a, seq: 1, explanation: {nodes: 0}}
    - {type: task.evicted, cell: east, seq: 2}
    - {type: task.released, cell: default, seq: 2}

- name: runtime starts at the assignment, and job and metadata ride on every decision
  events:
    - {type: node.update, node: n1, resources: {cpu: 1}}
    - {type: task.request, task: a, resources: {cpu: 1}, runtime: 3s}
    - {type: task.request, task: b, job: etl, resources: {cpu: 1}, runtime: 4500ms, metadata: {tags: [x, 2], deep: {ok: true}}}
    - {type: task.request, task: c, job: web, resources: {cpu: 1}, metadata: {ticket: 7}}
    - {type: task.request, task: d, job: web, resources: {cpu: 1}, timeout: 2, metadata: {ticket: 8}}
    - {at: 9, type: node.update, node: n1, state: down}
  expect:
    - {type: task.released, task: a, outcome: finished, at: 3}
    - {type: task.assigned, task: b, at: 3}
    - {type: task.released, task: b, at: 7.5}
    - {task: b, job: etl, metadata: {tags: [x, 2], deep: {ok: true}}, count: 3}
    - {type: task.assigned, task: c, at: 7.5}
    - {type: task.evicted, task: c, job: web, metadata: {ticket: 7}}
    - {type: task.failed, task: d, job: web, metadata: {ticket: 8}}

- name: an explanation counts every node once and names the closest
  events:
    - {type: node.update, node: n1, state: cordoned, resources: {cpu: 1, memory: 1Gi}}
    - {type: node.update, node: n2, resources: {cpu: 1, memory: 1Gi}}
    - {type: node.update, node: n3, resources: {cpu: 8, memory: 8Gi}}
    - {type: node.update, node: n4, resources: {cpu: 8, memory: 8Gi}}
    - {type: task.request, task: a, resources: {memory: 5Gi}, preferred_node: n3}
    - {type: task.request, task: b, resources: {memory: 2Gi}, preferred_node: n4}
    - {type: task.request, task: c, resources: {memory: 8Gi, cpu: 2}, timeout: 5}
  expect:
    - {type: task.waiting, task: c, explanation: {cause: no_fit, nodes: 4, ruled_out: {state: 1, "resource:cpu": 1, "resource:memory": 2}}}
    - {type: task.waiting, task: c, explanation: {closest: {node: n4, short: {memory: {one_of: [2Gi, 2147483648, "2147483648"]}}}}}
    - {type: task.failed, task: c, explanation: {nodes: 4, closest: {node: n4}}}

- name: bad input is rejected by name and the rest goes on
  events:
    - {type: node.update, node: n1, resources: {cpu: 4, memory: 4Gi, gpu: 2}}
    - [1, 2]
    - {type: node.update, node: n2, state: ready}
    - {type: task.request, task: typo, resorces: {cpu: 1}}
    - {type: task.request, task: split, resources: {gpu: 1.5}}
    - {type: task.request, task: milli, resources: {memory: 512m}}
    - {type: task.request, task: minus, resources: {cpu: -1}}
    - {type: task.request, task: good, resources: {cpu: 4}}
  expect:
    - {type: event.rejected, code: malformed, source: {line: 2}, payload: {has: "[1, 2]"}}
    - {type: event.rejected, code: unknown_node, source: {line: 3}}
    - {type: event.rejected, code: invalid, task: typo, message: {has: resorces}}
    - {type: event.rejected, code: invalid, task: typo, message: {has: resources}}
    - {type: event.rejected, code: invalid, task: split, message: {has: gpu}}
    - {type: event.rejected, code: invalid, task: milli, message: {has: memory}}
    - {type: event.rejected, code: invalid, task: minus, message: {has: cpu}}
    - {type: event.rejected, count: 6}
    - {type: task.failed, reason: invalid, count: 4}
    - {type: task.assigned, task: good, at: 0}
    - {type: task.assigned, count: 1}
