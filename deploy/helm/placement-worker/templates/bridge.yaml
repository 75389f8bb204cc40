{{- with .Values.bridge }}
{{- if .enabled }}
{{- $args := list "kube" (print "--cell=" .cell) (print "--scheduler-name=" .schedulerName) }}
{{- $args = concat $args (list (print "--lease-namespace=" .leaseNamespace) (print "--lease-duration=" .leaseDuration)) }}
{{- if .queueByNamespace }}
{{- $args = append $args "--queue-by-namespace" }}
{{- end }}
{{- $account := print (include "placement.name" $) "-bridge" }}
{{- include "placement.workload" (dict "root" $ "component" "bridge" "args" $args "serviceAccount" $account) }}
{{- end }}
{{- end }}
