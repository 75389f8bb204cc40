- name: nomad-distinct-rack-across-groups
  origin: "Nomad, TestDistinctPropertyIterator_JobDistinctProperty; the planned stop is written as replaces"
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}, labels: {rack: r1}}
    - {type: node.update, node: n2, resources: {cpu: 4}, labels: {rack: r2}}
    - {type: node.update, node: n3, resources: {cpu: 4}, labels: {rack: r3}}
    - {type: node.update, node: n4, resources: {cpu: 4}, labels: {rack: r4}}
    - {type: node.update, node: n5, resources: {cpu: 4}, labels: {rack: r5}}
    - {type: task.adopt, task: a1, node: n1, job: web, group: a}
    - {type: task.adopt, task: a2, node: n2, job: web, group: a}
    - {type: task.adopt, task: b1, node: n3, job: web, group: b}
    - {type: task.adopt, task: b2, node: n4, job: web, group: b}
    - {type: task.adopt, task: old, node: n5, job: web, group: b}
    - {type: task.adopt, task: stranger, node: n5, resources: {cpu: 2}, job: api, group: b}
    - {at: 1, type: task.request, task: extra, job: web, group: b, distinct: [{by: rack}], max_rounds: 1}
    - {at: 2, type: task.request, task: new, job: web, group: b, distinct: [{by: rack}], replaces: old}
  expect:
    - {type: task.failed, task: extra, reason: max_rounds_exceeded, explanation: {nodes: 5, ruled_out: {"distinct:0": 5}}, at: 1}
    - {type: task.evicted, task: old, reason: replaced, by: {task: new, attempt: 0}, node: n5, at: 2}
    - {type: task.assigned, task: new, node: n5, after: [{task: old, attempt: 0}], at: 2}
    - {type: task.evicted, count: 1}

- name: nomad-distinct-rack-limit-two
  origin: "Nomad, TestDistinctPropertyIterator_JobDistinctProperty_Count"
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}, labels: {rack: r1}}
    - {type: node.update, node: n2, resources: {cpu: 4}, labels: {rack: r2}}
    - {type: node.update, node: n3, resources: {cpu: 4}, labels: {rack: r3}}
    - {type: task.adopt, task: a1, node: n1, job: web, group: a}
    - {type: task.adopt, task: b1, node: n1, job: web, group: b}
    - {type: task.adopt, task: a2, node: n2, job: web, group: a}
    - {type: task.adopt, task: b2, node: n2, job: web, group: b}
    - {type: task.adopt, task: a3, node: n3, job: web, group: a}
    - {type: task.adopt, task: b3, node: n3, job: web, group: b}
    - {type: task.adopt, task: stranger, node: n3, resources: {cpu: 3}, job: api, group: a}
    - {at: 1, type: task.release, task: b3}
    - {type: task.request, task: t1, job: web, group: b, distinct: [{by: rack, limit: 2}], max_rounds: 1}
    - {type: task.request, task: t2, job: web, group: b, distinct: [{by: rack, limit: 2}], max_rounds: 1}
  expect:
    - {type: task.assigned, task: t1, node: n3, after: []}
    - {type: task.failed, task: t2, reason: max_rounds_exceeded, explanation: {nodes: 3, ruled_out: {"distinct:0": 3}}}

- name: nomad-freed-rack-is-reused-once
  origin: "Nomad, TestDistinctPropertyIterator_JobDistinctProperty_RemoveAndReplace"
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}, labels: {rack: r1}}
    - {type: task.adopt, task: old, node: n1, job: web}
    - {at: 1, type: task.request, task: too-big, resources: {cpu: 5}, job: web, distinct: [{by: rack}], replaces: old, max_rounds: 1}
    - {at: 2, type: task.request, task: new, job: web, distinct: [{by: rack}], replaces: old}
    - {type: task.request, task: second, job: web, distinct: [{by: rack}], replaces: old, max_rounds: 1}
  expect:
    - {type: task.failed, task: too-big, reason: max_rounds_exceeded, explanation: {ruled_out: {"resource:cpu": 1}}, at: 1}
    - {type: task.evicted, task: old, reason: replaced, by: {task: new, attempt: 0}, at: 2}
    - {type: task.assigned, task: new, node: n1, after: [{task: old, attempt: 0}]}
    - {type: task.failed, task: second, reason: max_rounds_exceeded, explanation: {ruled_out: {"distinct:0": 1}}, at: 2}
    - {type: task.evicted, count: 1}

- name: nomad-every-rack-used-or-missing
  origin: "Nomad, TestDistinctPropertyIterator_JobDistinctProperty_Infeasible, and propertyset.go for a node without the property"
  events:
    - {type: node.update, node: n1, resources: {cpu: 4}, labels: {rack: r1}}
    - {type: node.update, node: n2, resources: {cpu: 4}, labels: {rack: r2}}
    - {type: node.update, node: n3, resources: {cpu: 4}}
    - {type: task.adopt, task: a1, node: n1, job: web, group: a}
    - {at: 1, type: task.request, task: b1, job: web, group: b, distinct: [{by: rack}]}
    - {type: task.request, task: c1, job: web, group: c, distinct: [{by: rack}]}
    - {at: 3, type: node.update, node: n3, labels: {rack: r2}}
    - {at: 5, type: node.update, node: n3, labels: {rack: r3}}
  expect:
    - {type: task.assigned, task: b1, node: n2, at: 1}
    - {type: task.waiting, task: c1, explanation: {cause: no_fit, nodes: 3, ruled_out: {"distinct:0": 3}}, message: {has: rack}, at: 1}
    - {type: task.assigned, task: c1, node: n3, at: 5}

- name: nomad-distinct-rack-within-a-group
  origin: "Nomad, TestDistinctPropertyIterator_TaskGroupDistinctProperty"
  events:
    - {type: policy.update, max_rounds: 1}
    - {type: node.update, node: n1, resources: {cpu: 4}, labels: {rack: r1}}
    - {type: node.update, node: n2, resources: {cpu: 4}, labels: {rack: r2}}
    - {type: node.update, node: n3, resources: {cpu: 4}, labels: {rack: r3}}
    - {type: task.adopt, task: a1, node: n1, job: web, group: a}
    - {type: task.adopt, task: a2, node: n2, job: web, group: a}
    - {type: task.adopt, task: gone, node: n3, job: web, group: a}
    - {type: task.adopt, task: stranger, node: n3, resources: {cpu: 2}, job: api, group: a}
    - {at: 1, type: task.release, task: gone}
    - {type: task.request, task: a3, job: web, group: a, distinct: [{by: rack, scope: group}]}
    - {type: task.request, task: a4, job: web, group: a, distinct: [{by: rack, scope: group}]}
    - {at: 2, type: task.request, task: b1, job: web, group: b, distinct: [{by: rack, scope: group}]}
    - {type: task.request, task: b2, job: web, group: b, distinct: [{by: rack, scope: group}]}
    - {type: task.request, task: b3, job: web, group: b, distinct: [{by: rack, scope: group}]}
    - {type: task.request, task: free, job: web, group: a}
  expect:
    - {type: task.assigned, task: a3, node: n3}
    - {type: task.failed, task: a4, reason: max_rounds_exceeded, explanation: {ruled_out: {"distinct:0": 3}}}
    - {type: task.assigned, task: b1, node: n1}
    - {type: task.assigned, task: b2, node: n2}
    - {type: task.assigned, task: b3, node: n3}
    - {type: task.assigned, task: free, node: n1}

- name: nomad-distinct-hosts-across-groups
  origin: "Nomad, TestDistinctHostsIterator_JobDistinctHosts and TestDistinctHostsIterator_JobDistinctHosts_InfeasibleCount"
  events:
    - {type: policy.update, max_rounds: 1}
    - {type: node.update, node: n1, resources: {cpu: 4}}
    - {type: node.update, node: n2, resources: {cpu: 4}}
    - {type: node.update, node: n3, resources: {cpu: 4}}
    - {type: task.adopt, task: a1, node: n1, job: web, group: a}
    - {type: task.adopt, task: b1, node: n2, job: web, group: b}
    - {type: task.adopt, task: stranger, node: n3, resources: {cpu: 3}, job: api, group: a}
    - {at: 1, type: task.request, task: a2, job: web, group: a, distinct: [{by: node}]}
    - {type: task.request, task: c1, job: web, group: c, distinct: [{by: node}]}
    - {type: task.request, task: api1, job: api, distinct: [{by: node}]}
  expect:
    - {type: task.assigned, task: a2, node: n3}
    - {type: task.failed, task: c1, reason: max_rounds_exceeded, explanation: {nodes: 3, ruled_out: {"distinct:0": 3}}}
    - {type: task.assigned, task: api1, node: n1}

- name: nomad-operator-table
  origin: "Nomad, TestCheckConstraint; there are no aliases such as is, and a missing value is invalid"
  events:
    - {type: policy.update, max_rounds: 1}
    - {type: node.update, node: n1, resources: {cpu: 4}, labels: {name: foo, word: foobarbaz, set: "foo,bar,baz"}}
    - {type: task.request, task: eq, constraints: [{attribute: name, op: "==", value: foo}]}
    - {type: task.request, task: eq-missing, constraints: [{attribute: absent, op: "==", value: foo}]}
    - {type: task.request, task: ne-same, constraints: [{attribute: name, op: "!=", value: foo}]}
    - {type: task.request, task: ne-other, constraints: [{attribute: name, op: "!=", value: bar}]}
    - {type: task.request, task: ne-missing, constraints: [{attribute: absent, op: "!=", value: foo}]}
    - {type: task.request, task: version-missing, constraints: [{attribute: absent, op: version, value: "~> 1.0"}]}
    - {type: task.request, task: word, constraints: [{attribute: word, op: matches, value: "[\\w]+"}]}
    - {type: task.request, task: word-missing, constraints: [{attribute: absent, op: matches, value: "[\\w]+"}]}
    - {type: task.request, task: less-missing, constraints: [{attribute: absent, op: "<", value: 1}]}
    - {type: task.request, task: subset, constraints: [{attribute: set, op: contains_all, value: [foo, bar]}]}
    - {type: task.request, task: not-subset, constraints: [{attribute: set, op: contains_all, value: [foo, bam]}]}
    - {type: task.request, task: is-set, constraints: [{attribute: name, op: exists}]}
    - {type: task.request, task: is-set-missing, constraints: [{attribute: absent, op: exists}]}
    - {type: task.request, task: unset, constraints: [{attribute: absent, op: not_exists}]}
    - {type: task.request, task: unset-present, constraints: [{attribute: name, op: not_exists}]}
    - {type: task.request, task: alias, constraints: [{attribute: name, op: is, value: foo}]}
    - {type: task.request, task: no-value, constraints: [{attribute: name, op: "!="}]}
  expect:
    - {type: task.assigned, task: eq}
    - {type: task.failed, task: eq-missing, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.failed, task: ne-same, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.assigned, task: ne-other}
    - {type: task.assigned, task: ne-missing}
    - {type: task.failed, task: version-missing, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.assigned, task: word}
    - {type: task.failed, task: word-missing, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.failed, task: less-missing, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.assigned, task: subset}
    - {type: task.failed, task: not-subset, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.assigned, task: is-set}
    - {type: task.failed, task: is-set-missing, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.assigned, task: unset}
    - {type: task.failed, task: unset-present, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: event.rejected, task: alias, code: invalid}
    - {type: task.failed, task: alias, reason: invalid}
    - {type: event.rejected, task: no-value, code: invalid}
    - {type: task.failed, task: no-value, reason: invalid}
    - {type: event.rejected, count: 2}

- name: nomad-version-table
  origin: "Nomad, TestCheckVersionConstraint and TestCheckSemverConstraint; differs: pre-release suffixes are dropped, so beta-above and alpha-above-beta (Nomad's version) and alpha-is-release (its semver) pass here and not there"
  events:
    - {type: policy.update, max_rounds: 1}
    - {type: node.update, node: n1, resources: {cpu: 4}, labels: {a: "1.2.3", b: "2.0.1", c: "1.4", d: 1, e: "1.3.0-beta1", f: "1.7.0-alpha1", g: "1.3.0-beta1+ent", h: edge}}
    - {type: task.request, task: grow-minor, constraints: [{attribute: a, op: version, value: "~> 1.0"}]}
    - {type: task.request, task: in-range, constraints: [{attribute: a, op: version, value: ">= 1.0, < 1.4"}]}
    - {type: task.request, task: next-major, constraints: [{attribute: b, op: version, value: "~> 1.0"}]}
    - {type: task.request, task: upper-bound, constraints: [{attribute: c, op: version, value: ">= 1.0, < 1.4"}]}
    - {type: task.request, task: integer, constraints: [{attribute: d, op: version, value: "~> 1.0"}]}
    - {type: task.request, task: beta-above, constraints: [{attribute: e, op: version, value: ">= 0.6.1"}]}
    - {type: task.request, task: alpha-above-beta, constraints: [{attribute: f, op: version, value: ">= 1.6.0-beta1"}]}
    - {type: task.request, task: build-ignored, constraints: [{attribute: g, op: version, value: "= 1.3.0-beta1"}]}
    - {type: task.request, task: alpha-is-release, constraints: [{attribute: f, op: version, value: ">= 1.7.0"}]}
    - {type: task.request, task: grow-patch, constraints: [{attribute: a, op: version, value: "~> 1.2.0"}]}
    - {type: task.request, task: grow-patch-only, constraints: [{attribute: c, op: version, value: "~> 1.2.0"}]}
    - {type: task.request, task: not-a-version, constraints: [{attribute: h, op: version, value: "!= 1.0"}]}
  expect:
    - {type: task.assigned, task: grow-minor}
    - {type: task.assigned, task: in-range}
    - {type: task.failed, task: next-major, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.failed, task: upper-bound, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.assigned, task: integer}
    - {type: task.assigned, task: beta-above}
    - {type: task.assigned, task: alpha-above-beta}
    - {type: task.assigned, task: build-ignored}
    - {type: task.assigned, task: alpha-is-release}
    - {type: task.assigned, task: grow-patch}
    - {type: task.failed, task: grow-patch-only, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}
    - {type: task.failed, task: not-a-version, reason: max_rounds_exceeded, explanation: {ruled_out: {"constraint:0": 1}}}

- name: nomad-preempt-three-low-tasks
  origin: "Nomad, TestPreemption_Normal (mixed priorities; too little to gain; close priorities); differs: any higher priority may preempt, where Nomad refuses a gap of 5"
  events:
    - {type: policy.update, max_rounds: 1}
    - {type: node.update, node: n1, resources: {cpu: "3900m", memory: "7936Mi", disk: "96Gi", mbits: 1000}}
    - {type: task.adopt, task: top, node: n1, resources: {cpu: "2800m", memory: "2256Mi", disk: "4Gi", mbits: 150}, priority: 100, preemptible: true}
    - {type: task.adopt, task: low1, node: n1, resources: {cpu: "200m", memory: "256Mi", disk: "4Gi", mbits: 500}, priority: 30, preemptible: true}
    - {type: task.adopt, task: low2, node: n1, resources: {cpu: "200m", memory: "256Mi", disk: "4Gi", mbits: 300}, priority: 30, preemptible: true}
    - {type: task.adopt, task: low3, node: n1, resources: {cpu: "700m", memory: "256Mi", disk: "4Gi"}, priority: 30, preemptible: true}
    - {at: 1, type: task.request, task: too-big, resources: {cpu: "1200m", memory: "1000Mi", disk: "25Gi", mbits: 840}, priority: 100}
    - {at: 2, type: task.request, task: equal, resources: {cpu: "1100m", memory: "1000Mi", disk: "25Gi", mbits: 840}, priority: 30}
    - {at: 3, type: task.request, task: above, resources: {cpu: "1100m", memory: "1000Mi", disk: "25Gi", mbits: 840}, priority: 35}
  expect:
    - {type: task.failed, task: too-big, reason: max_rounds_exceeded, explanation: {ruled_out: {"resource:cpu": 1}}, at: 1}
    - {type: task.failed, task: equal, reason: max_rounds_exceeded, explanation: {ruled_out: {"resource:cpu": 1}}, at: 2}
    - {type: task.evicted, task: low1, reason: preempted, by: {task: above, attempt: 0}, at: 3}
    - {type: task.evicted, task: low2, reason: preempted, by: {task: above, attempt: 0}, at: 3}
    - {type: task.evicted, task: low3, reason: preempted, by: {task: above, attempt: 0}, at: 3}
    - {type: task.evicted, count: 3}
    - {type: task.assigned, task: above, node: n1, at: 3}
