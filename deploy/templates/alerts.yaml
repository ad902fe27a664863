{{- $name := include "lifeboat.name" . }}
{{- $rules := .Files.Get "prometheus/lifeboat.rules.yml" | required "The chart lacks prometheus/lifeboat.rules.yml." }}
{{- $operator := .Values.metrics.operator }}
{{- if eq (toString $operator) "auto" }}
  {{- $operator = .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule" }}
{{- end }}
{{- $labels := merge (include "lifeboat.labels" . | fromYaml) .Values.metrics.labels }}
{{- if $operator }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ dict "name" $name "namespace" .Release.Namespace "labels" $labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "lifeboat.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ dict "name" $name "namespace" .Release.Namespace "labels" $labels | toJson }}
spec: {{- $rules | nindent 2 }}
{{- else }}
apiVersion: v1
kind: ConfigMap
metadata: {{ dict "name" (printf "%s-alerts" $name) "namespace" .Release.Namespace "labels" $labels | toJson }}
data:
  lifeboat.rules.yml: | {{- $rules | nindent 4 }}
{{- end }}
