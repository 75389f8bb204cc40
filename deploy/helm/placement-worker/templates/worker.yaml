{{- define "placement.podEnv" -}}
- name: POD_IP
  valueFrom:
    fieldRef:
      fieldPath: status.podIP
- name: POD_NAME
  valueFrom:
    fieldRef:
      fieldPath: metadata.name
{{- end }}

{{- $args := list "run" (print "--advertise-url=" .Values.worker.advertiseUrl) }}
{{- with .Values.kafka.partitions }}
{{- $args = append $args (print "--partitions=" .) }}
{{- end }}
{{- with .Values.kafka.replicationFactor }}
{{- $args = append $args (print "--replication-factor=" .) }}
{{- end }}
{{- range $field, $value := .Values.worker.policy }}
{{- $args = append $args (printf "--policy=%s=%s" $field (toJson $value | replace "$" "$$")) }}
{{- end }}
{{- $worker := dict "root" . "component" "worker" "args" $args "env" (include "placement.podEnv" .) }}
{{- include "placement.workload" $worker }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "placement.metadata" $worker | nindent 2 }}
spec:
  selector:
    {{- include "placement.selector" $worker | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
