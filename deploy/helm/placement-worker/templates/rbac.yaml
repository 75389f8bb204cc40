{{- if .Values.bridge.enabled }}
{{- $bridge := dict "root" . "component" "bridge" }}
{{- $account := print (include "placement.name" .) "-bridge" }}
{{- /* Roles live outside the release's namespace, where another release may have the same name. */}}
{{- $role := printf "%s:%s" .Release.Namespace $account -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "placement.metadata" $bridge | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "placement.labels" $bridge | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "placement.labels" $bridge | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $role }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $account }}
    namespace: {{ quote .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $role }}
  namespace: {{ quote .Values.bridge.leaseNamespace }}
  labels:
    {{- include "placement.labels" $bridge | nindent 4 }}
rules:
  # RBAC can't limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote .Values.bridge.schedulerName }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ quote $role }}
  namespace: {{ quote .Values.bridge.leaseNamespace }}
  labels:
    {{- include "placement.labels" $bridge | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ quote $role }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $account }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
