- name: swarmkit-spread-over-unequal-zones
  origin: "SwarmKit, TestPreferences; SwarmKit always evens over nodes last, which is asked for here with node"
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}, labels: {az: east}}
    - {type: node.update, node: n2, resources: {cpu: 4}, labels: {az: west}}
    - {type: node.update, node: n3, resources: {cpu: 4}, labels: {az: west}}
    - {type: node.update, node: n4, resources: {cpu: 4}, labels: {az: west}}
    - {type: node.update, node: n5, resources: {cpu: 4}, labels: {az: west}}
    - {type: task.request, task: t1, job: web, spread: [node.labels.az, node]}
    - {type: task.request, task: t2, job: web, spread: [node.labels.az, node]}
    - {type: task.request, task: t3, job: web, spread: [node.labels.az, node]}
    - {type: task.request, task: t4, job: web, spread: [node.labels.az, node]}
    - {type: task.request, task: t5, job: web, spread: [node.labels.az, node]}
    - {type: task.request, task: t6, job: web, spread: [node.labels.az, node]}
    - {type: task.request, task: t7, job: web, spread: [node.labels.az, node]}
    - {type: task.request, task: t8, job: web, spread: [node.labels.az, node]}
  expect:
    - {type: task.assigned, node: n1, count: 4}
    - {type: task.assigned, node: n2, count: 1}
    - {type: task.assigned, node: n3, count: 1}
    - {type: task.assigned, node: n4, count: 1}
    - {type: task.assigned, node: n5, count: 1}

- name: swarmkit-spread-zone-then-rack
  origin: "SwarmKit, TestMultiplePreferences; our tie-breaks pick one of the layouts that it allows"
  events:
    - {type: node.update, node: n0, resources: {cpu: 1, memory: "100M", apple: 1}, labels: {az: east, rack: r1}}
    - {type: node.update, node: n1, resources: {cpu: 1, memory: "1G", apple: 10}, labels: {az: east, rack: r1}}
    - {type: node.update, node: n2, resources: {cpu: 1, memory: "1G", apple: 6}, labels: {az: west, rack: r1}}
    - {type: node.update, node: n3, resources: {cpu: 1, memory: "1G", apple: 6}, labels: {az: west, rack: r1}}
    - {type: node.update, node: n4, resources: {cpu: 1, memory: "1G", apple: 6}, labels: {az: west, rack: r1}}
    - {type: node.update, node: n5, resources: {cpu: 1, memory: "1G", apple: 6}, labels: {az: west, rack: r2}}
    - {type: node.update, node: n6, resources: {cpu: 1, memory: "1G", apple: 6}, labels: {az: west, rack: r2}}
    - {type: task.request, task: t1, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t2, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t3, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t4, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t5, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t6, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t7, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t8, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t9, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t10, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t11, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
    - {type: task.request, task: t12, resources: {memory: "200M", apple: 2}, job: web, spread: [az, rack, node]}
  expect:
    - {type: task.assigned, node: n0, count: 0}
    - {type: task.assigned, node: n1, count: 5}
    - {type: task.assigned, node: n2, count: 2}
    - {type: task.assigned, node: n3, count: 1}
    - {type: task.assigned, node: n4, count: 1}
    - {type: task.assigned, node: n5, count: 2}
    - {type: task.assigned, node: n6, count: 1}
    - {type: task.assigned, task: t3, node: n5}

- name: swarmkit-unlabelled-nodes-share-a-branch
  origin: "SwarmKit, TestTreeTaskCountConsistency; its branch totals (5, 4 and 3) decide where four more tasks go"
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}, labels: {dc: d1, rack: r1}}
    - {type: node.update, node: n2, resources: {cpu: 4}, labels: {dc: d1, rack: r2}}
    - {type: node.update, node: n3, resources: {cpu: 4}, labels: {dc: d2, rack: r2}}
    - {type: node.update, node: n4, resources: {cpu: 4}}
    - {type: node.update, node: n5, resources: {cpu: 4}}
    - {type: task.adopt, task: n1-1, node: n1, job: web}
    - {type: task.adopt, task: n1-2, node: n1, job: web}
    - {type: task.adopt, task: n1-3, node: n1, job: web}
    - {type: task.adopt, task: n2-1, node: n2, job: web}
    - {type: task.adopt, task: n2-2, node: n2, job: web}
    - {type: task.adopt, task: n3-1, node: n3, job: web}
    - {type: task.adopt, task: n3-2, node: n3, job: web}
    - {type: task.adopt, task: n3-3, node: n3, job: web}
    - {type: task.adopt, task: n3-4, node: n3, job: web}
    - {type: task.adopt, task: n4-1, node: n4, job: web}
    - {type: task.adopt, task: n4-2, node: n4, job: web}
    - {type: task.adopt, task: n5-1, node: n5, job: web}
    - {at: 1, type: task.request, task: t1, job: web, spread: [dc, rack, node]}
    - {type: task.request, task: t2, job: web, spread: [dc, rack, node]}
    - {type: task.request, task: t3, job: web, spread: [dc, rack, node]}
    - {type: task.request, task: t4, job: web, spread: [dc, rack, node]}
  expect:
    - {type: task.assigned, task: t1, node: n5}
    - {type: task.assigned, task: t2, node: n4}
    - {type: task.assigned, task: t3, node: n3}
    - {type: task.assigned, task: t4, node: n2}

- name: swarmkit-spread-counts-closed-nodes-and-reads-prefixes
  origin: "SwarmKit, nodeset.go (tasks on unusable nodes count; engine labels; the label prefix in any case)"
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}, state: cordoned, zone: z0, labels: {engine.labels.os: alpine, zone: p}}
    - {type: node.update, node: n2, resources: {cpu: 4}, zone: z0, labels: {engine.labels.os: alpine, zone: p}}
    - {type: node.update, node: n3, resources: {cpu: 4}, zone: z0, labels: {engine.labels.os: debian, zone: q}}
    - {type: task.adopt, task: n1-1, node: n1, job: web}
    - {type: task.adopt, task: n1-2, node: n1, job: web}
    - {type: task.adopt, task: n3-1, node: n3, resources: {cpu: 2}, job: web}
    - {at: 1, type: task.request, task: t1, job: web, spread: [engine.labels.os]}
    - {type: task.request, task: t2, job: web, spread: [engine.labels.os]}
    - {at: 2, type: task.request, task: db1, job: db, spread: [Node.Labels.zone]}
    - {type: task.request, task: db2, job: db, spread: [Node.Labels.zone]}
    - {at: 3, type: task.request, task: log1, job: log, spread: [zone]}
    - {type: task.request, task: log2, job: log, spread: [zone]}
  expect:
    - {type: task.assigned, task: t1, node: n3}
    - {type: task.assigned, task: t2, node: n2}
    - {type: task.assigned, task: db1, node: n2}
    - {type: task.assigned, task: db2, node: n3}
    - {type: task.assigned, task: log1, node: n2}
    - {type: task.assigned, task: log2, node: n2}

- name: swarmkit-no-nodes-until-one-joins
  origin: "SwarmKit, TestSchedulerNoReadyNodes"
  events:
    - {type: task.request, task: t1, job: web}
    - {at: 2.5, type: node.update, node: n1, resources: {cpu: 4}}
  expect:
    - {type: task.waiting, task: t1, explanation: {cause: no_fit, nodes: 0}, at: 0}
    - {type: task.assigned, task: t1, node: n1, at: 2.5, rounds: 3}
    - {type: task.failed, count: 0}

- name: swarmkit-node-with-five-failures-is-avoided
  origin: "SwarmKit, TestSchedulerFaultyNode; the last two steps add another job and the five-minute window"
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: node.update, node: n2, resources: {cpu: 4}}
    - {type: task.adopt, task: base, node: n1, job: web}
    - {at: 1, type: task.request, task: t1, job: web, spread: [node]}
    - {at: 2, type: task.release, task: t1, outcome: failed}
    - {at: 3, type: task.request, task: t2, job: web, spread: [node]}
    - {at: 4, type: task.release, task: t2, outcome: failed}
    - {at: 5, type: task.request, task: t3, job: web, spread: [node]}
    - {at: 6, type: task.release, task: t3, outcome: failed}
    - {at: 7, type: task.request, task: t4, job: web, spread: [node]}
    - {at: 8, type: task.release, task: t4, outcome: failed}
    - {at: 9, type: task.request, task: t5, job: web, spread: [node]}
    - {at: 10, type: task.release, task: t5, outcome: failed}
    - {at: 11, type: task.request, task: t6, job: web, spread: [node]}
    - {at: 12, type: task.release, task: t6, outcome: failed}
    - {at: 13, type: task.request, task: t7, job: web, spread: [node]}
    - {at: 14, type: task.release, task: t7, outcome: failed}
    - {at: 15, type: task.request, task: t8, job: web, spread: [node]}
    - {at: 16, type: task.release, task: t8, outcome: failed}
    - {at: 20, type: task.request, task: other, job: api, runtime: 1}
    - {at: 320, type: task.request, task: later, job: web, spread: [node]}
  expect:
    - {type: task.assigned, task: t1, node: n2}
    - {type: task.assigned, task: t2, node: n2}
    - {type: task.assigned, task: t3, node: n2}
    - {type: task.assigned, task: t4, node: n2}
    - {type: task.assigned, task: t5, node: n2}
    - {type: task.assigned, task: t6, node: n1}
    - {type: task.assigned, task: t7, node: n1}
    - {type: task.assigned, task: t8, node: n1}
    - {type: task.assigned, task: other, node: n2}
    - {type: task.assigned, task: later, node: n2}
    - {type: task.released, outcome: failed, count: 8}

- name: swarmkit-waits-for-a-big-enough-ready-node
  origin: "SwarmKit, TestSchedulerResourceConstraint; named generic resources are plain counts here"
  events:
    - {type: node.update, node: small, resources: {cpu: 1, memory: "1G", orange: 1, apple: 1}}
    - {type: node.update, node: "off", resources: {cpu: 2, memory: "2G", orange: 2, apple: 2}, state: down}
    - {type: node.update, node: closed, resources: {cpu: 2, memory: "2G", orange: 2, apple: 2}, state: cordoned}
    - {type: task.request, task: t1, resources: {memory: "2G", orange: 2, apple: 2}, job: web}
    - {at: 3, type: node.update, node: large, resources: {cpu: 4, memory: "8G", orange: 4, apple: 4}}
  expect:
    - {type: task.waiting, task: t1, explanation: {cause: no_fit, nodes: 3, ruled_out: {state: 2, "resource:apple": 1}}}
    - {type: task.assigned, task: t1, node: large, at: 3}

- name: swarmkit-one-holder-per-host-port
  origin: "SwarmKit, TestSchedulerHostPort; differs: ports have no protocol, so TCP and UDP 58 are one port"
  events:
    - {type: task.request, task: t1, job: web, static_ports: [58]}
    - {type: task.request, task: t2, job: web, static_ports: [58]}
    - {at: 1, type: node.update, node: n1, resources: {cpu: 4}}
    - {type: node.update, node: n2, resources: {cpu: 4}}
    - {at: 2, type: task.request, task: t3, job: web, static_ports: [58]}
    - {type: task.request, task: t4, job: web, static_ports: [59]}
    - {at: 4, type: task.release, task: t2}
  expect:
    - {type: task.waiting, at: 0, count: 2}
    - {type: task.assigned, task: t1, node: n1, at: 1, ports: []}
    - {type: task.assigned, task: t2, node: n2, at: 1, ports: []}
    - {type: task.waiting, task: t3, explanation: {cause: no_fit, ruled_out: {ports: 2}}}
    - {type: task.assigned, task: t4, node: n1, at: 2}
    - {type: task.assigned, task: t3, node: n2, at: 4}

- name: swarmkit-max-replicas-per-node
  origin: "SwarmKit, TestSchedulerMaxReplicas; differs: the explanation counts the full node under distinct, where SwarmKit reports constraints on all three"
  events:
    - {type: task.request, task: t1, job: web, distinct: [{by: node}]}
    - {type: task.request, task: t2, job: web, distinct: [{by: node}]}
    - {at: 1, type: node.update, node: n1, resources: {cpu: 4}, hostname: alpha}
    - {type: node.update, node: n2, resources: {cpu: 4}, hostname: beta}
    - {at: 2, type: task.request, task: t3, job: web, distinct: [{by: node}]}
    - {at: 3, type: node.update, node: n3, resources: {cpu: 4}, hostname: gamma}
    - {at: 4, type: task.request, task: t4, job: web, constraints: [{attribute: hostname, op: "==", value: alpha}], distinct: [{by: node, limit: 3}], max_rounds: 1}
    - {type: task.request, task: t5, job: web, constraints: [{attribute: hostname, op: "==", value: alpha}], distinct: [{by: node, limit: 3}], max_rounds: 1}
    - {type: task.request, task: t6, job: web, constraints: [{attribute: hostname, op: "==", value: alpha}], distinct: [{by: node, limit: 3}], max_rounds: 1}
    - {type: task.request, task: t7, job: web, constraints: [{attribute: hostname, op: "==", value: alpha}], distinct: [{by: node, limit: 3}], max_rounds: 1}
  expect:
    - {type: task.assigned, task: t1, node: n1, at: 1}
    - {type: task.assigned, task: t2, node: n2, at: 1}
    - {type: task.waiting, task: t3, explanation: {cause: no_fit, ruled_out: {"distinct:0": 2}}}
    - {type: task.assigned, task: t3, node: n3, at: 3}
    - {type: task.assigned, task: t4, node: n1}
    - {type: task.assigned, task: t5, node: n1}
    - {type: task.failed, task: t6, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 2, "distinct:0": 1}}}
    - {type: task.failed, task: t7, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 2, "distinct:0": 1}}}

- name: swarmkit-id-hostname-and-label-constraints
  origin: "SwarmKit, TestNodeID, TestNodeHostname, TestNodeLabel, TestEngineLabel and TestWrongSyntax; differs: case matters unless ignore_case is set, and an unknown key is a missing label"
  events:
    - {type: policy.update, max_rounds: 1}
    - {type: node.update, node: id-1, resources: {cpu: 4}, hostname: BOx-1, labels: {disk: ssd, engine.labels.security: high}}
    - {type: task.request, task: id, constraints: [{attribute: node, op: "==", value: id-1}]}
    - {type: task.request, task: id-longer, constraints: [{attribute: node, op: "==", value: id-1-more}]}
    - {type: task.request, task: id-shorter, constraints: [{attribute: node, op: "==", value: id-}]}
    - {type: task.request, task: host-exact-case, constraints: [{attribute: hostname, op: "!=", value: box-1}]}
    - {type: task.request, task: host-any-case, constraints: [{attribute: hostname, op: "!=", value: box-1, ignore_case: true}]}
    - {type: task.request, task: engine-is-not-node, constraints: [{attribute: node.labels.security, op: "==", value: high}]}
    - {type: task.request, task: engine, constraints: [{attribute: engine.labels.security, op: "==", value: high}]}
    - {type: task.request, task: node-is-not-engine, constraints: [{attribute: engine.labels.disk, op: "!=", value: ssd}]}
    - {type: task.request, task: node-label, constraints: [{attribute: node.labels.disk, op: "==", value: ssd}]}
    - {type: task.request, task: odd-key-eq, constraints: [{attribute: node.abc.def, op: "==", value: high}]}
    - {type: task.request, task: odd-key-ne, constraints: [{attribute: node.abc.def, op: "!=", value: high}]}
  expect:
    - {type: task.assigned, task: id}
    - {type: task.failed, task: id-longer, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.failed, task: id-shorter, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.assigned, task: host-exact-case}
    - {type: task.failed, task: host-any-case, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.failed, task: engine-is-not-node, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.assigned, task: engine}
    - {type: task.assigned, task: node-is-not-engine}
    - {type: task.assigned, task: node-label}
    - {type: task.failed, task: odd-key-eq, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.assigned, task: odd-key-ne}
