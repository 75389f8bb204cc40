{{/* Each of these takes .Values.kafka. */}}

{{/* Refuses at install what would stop every pod at its start. */}}
{{- define "placement.kafkaCheck" -}}
{{- if and (not .tls.enabled) (or .tls.ca.secret .tls.client.secret) }}
{{- fail "a Secret is named under kafka.tls, but kafka.tls.enabled is false" }}
{{- end }}
{{- if has .sasl.mechanism (list "" "OAUTHBEARER") }}
{{- if or .sasl.username .sasl.password.secret }}
{{- fail "a user or password under kafka.sasl needs kafka.sasl.mechanism PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512" }}
{{- end }}
{{- else if not (and .sasl.username .sasl.password.secret) }}
{{- fail (printf "%s needs kafka.sasl.username and kafka.sasl.password.secret" .sasl.mechanism) }}
{{- end }}
{{- end }}

{{- define "placement.kafkaEnv" -}}
{{- include "placement.kafkaCheck" . -}}
- name: PLACEMENT_BOOTSTRAP_SERVERS
  value: {{ quote .bootstrapServers }}
- name: PLACEMENT_PREFIX
  value: {{ quote .prefix }}
- name: PLACEMENT_SECURITY_PROTOCOL
  value: {{ if .sasl.mechanism }}SASL_{{ end }}{{ ternary "SSL" "PLAINTEXT" .tls.enabled }}
{{- if .tls.ca.secret }}
- name: PLACEMENT_TLS_CA_FILE
  value: /etc/placement/kafka/ca.crt
{{- end }}
{{- if .tls.client.secret }}
- name: PLACEMENT_TLS_CERT_FILE
  value: /etc/placement/kafka/tls.crt
- name: PLACEMENT_TLS_KEY_FILE
  value: /etc/placement/kafka/tls.key
{{- end }}
{{- with .sasl.mechanism }}
- name: PLACEMENT_SASL_MECHANISM
  value: {{ quote . }}
{{- end }}
{{- if .sasl.username }}
- name: PLACEMENT_SASL_USERNAME
  {{- /* Kubernetes expands $(NAME) in a value, and reads $$ as $. */}}
  value: {{ .sasl.username | replace "$" "$$" | quote }}
- name: PLACEMENT_SASL_PASSWORD_FILE
  value: /etc/placement/kafka/password
{{- end }}
{{- end }}

{{- define "placement.kafkaSecrets" -}}
{{- if .tls.ca.secret }}
- secret:
    name: {{ quote .tls.ca.secret }}
    items:
      - {key: {{ quote .tls.ca.key }}, path: ca.crt}
{{- end }}
{{- if .tls.client.secret }}
- secret:
    name: {{ quote .tls.client.secret }}
    items:
      - {key: {{ quote .tls.client.certificateKey }}, path: tls.crt}
      - {key: {{ quote .tls.client.privateKey }}, path: tls.key}
{{- end }}
{{- if .sasl.password.secret }}
- secret:
    name: {{ quote .sasl.password.secret }}
    items:
      - {key: {{ quote .sasl.password.key }}, path: password}
{{- end }}
{{- end }}
