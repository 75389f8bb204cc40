{{/* Takes a dict of `root` and further `labels`, which win over the usual ones. */}}
{{- define "placement.monitoringMetadata" -}}
{{- $usual := include "placement.metadata" (dict "root" .root "component" "monitoring") | fromYaml -}}
{{- mergeOverwrite $usual (dict "labels" (.labels | default dict)) | toYaml -}}
{{- end }}

{{- $values := .Values.monitoring }}
{{- $wanted := dict }}
{{- range $kind, $value := dict "PodMonitor" $values.podMonitor "PrometheusRule" $values.rules }}
{{- $known := $.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" $kind) }}
{{- $_ := set $wanted $kind (ternary $known $value (kindIs "string" $value)) }}
{{- end }}

{{- if $wanted.PodMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "placement.monitoringMetadata" (dict "root" . "labels" $values.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Chart.Name | quote }}
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
      # The alert rules go by these two labels.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: placement-$1
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance]
          targetLabel: release
{{- end }}

{{- if $wanted.PrometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "placement.monitoringMetadata" (dict "root" . "labels" $values.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}

{{- if $values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "placement.monitoringMetadata" (dict "root" . "labels" $values.dashboardLabels) | nindent 2 }}
data:
  placement-worker.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
