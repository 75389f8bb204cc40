{{/* Short enough to take "-bridge" within 63 characters. */}}
{{- define "placement.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- $name | trunc 56 | trimSuffix "-" -}}
{{- end }}

{{/* The next four take a dict of `root` and `component`. */}}
{{- define "placement.selector" -}}
app.kubernetes.io/name: {{ .root.Chart.Name | quote }}
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "placement.labels" -}}
{{ include "placement.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service | quote }}
{{- end }}

{{- define "placement.metadata" -}}
name: {{ printf "%s%s" (include "placement.name" .root) (ternary "-bridge" "" (eq .component "bridge")) | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "placement.labels" . | nindent 2 }}
{{- end }}

{{/* A Deployment and its disruption budget. It also takes `args`, and `env` and `serviceAccount` if there are any. */}}
{{- define "placement.workload" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .component -}}
{{- $secrets := include "placement.kafkaSecrets" $values.kafka | trim -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "placement.metadata" . | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  # An old pod stops only once a new one is ready to take over.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "placement.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "placement.labels" . | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      # A scheduler that placed its own pods could never start.
      schedulerName: default-scheduler
      {{- with .serviceAccount }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: {{ not (empty .serviceAccount) }}
      # A Service named placement-* would add PLACEMENT_* variables, which are read as settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with $values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with $values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "placement.selector" . | nindent 20 }}
      containers:
        - name: {{ .component }}
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy | quote }}
          args:
            {{- range concat .args (list "--http=0.0.0.0:8080" (print "--log-level=" $values.logLevel)) }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "placement.kafkaEnv" $values.kafka | nindent 12 }}
            {{- with .env }}
            {{- . | nindent 12 }}
            {{- end }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          # A minute of patience, which also covers the start.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with $own.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The Kubernetes client writes temporary files.
            - name: tmp
              mountPath: /tmp
            {{- if $secrets }}
            # No subPath, or a rotated Secret would never reach the pod.
            - name: kafka
              mountPath: /etc/placement/kafka
              readOnly: true
            {{- end }}
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 64Mi
        {{- with $secrets }}
        - name: kafka
          projected:
            defaultMode: 288  # 0440
            sources:
              {{- . | nindent 14 }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "placement.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # Pods that are not ready, as when Kafka is away, must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "placement.selector" . | nindent 6 }}
{{- end }}
