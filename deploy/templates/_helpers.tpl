{{- define "lifeboat.name" -}}
{{ printf "%s-agent" .Release.Name | replace "." "-" }}
{{- end }}

{{- define "lifeboat.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The agent's file: the user's settings, and the places of what the chart mounts. */}}
{{- define "lifeboat.settings" -}}
{{- $settings := deepCopy .Values.settings }}
{{- $_ := set $settings "listen" (printf ":%d" (int .Values.metrics.port)) }}
{{- if .Values.claim }}{{ $_ := set $settings "folder" "/backups" }}{{ end }}
{{- if .Values.identitySecret.name }}
  {{- $_ := set $settings "identity" (printf "/secrets/identity/%s" .Values.identitySecret.key) }}
{{- end }}
{{- if .Values.tlsSecret.name }}
  {{- range $setting, $key := omit .Values.tlsSecret "name" }}
    {{- if $key }}{{ $_ := set $settings $setting (printf "/secrets/tls/%s" $key) }}{{ end }}
  {{- end }}
{{- end }}
{{- toPrettyJson $settings }}
{{- end }}

{{/* Each volume with its mount, as a list under "volumes". Only whole folders, since a mounted file would not show its replacement. */}}
{{- define "lifeboat.volumes" -}}
volumes:
  - { name: settings, path: /etc/lifeboat, source: { configMap: { name: {{ include "lifeboat.name" . }} } } }
  # A drill may write a whole database here.
  - { name: scratch, path: /tmp, writable: true, source: { emptyDir: {} } }
{{- if .Values.settings.kubeadm }}
  # A node's path is the same in the pod, so a kit's files go back where they were.
  {{- range $index, $path := prepend .Values.hostPaths "/etc/kubernetes" | uniq }}
  - { name: host-{{ $index }}, path: {{ quote $path }}, source: { hostPath: { path: {{ quote $path }}, type: Directory } } }
  {{- end }}
{{- end }}
{{- with .Values.settings.folder }}
  # Never created: it may belong on a disk that is not mounted. The state outlasts the pod, to tell if that happens later.
  - { name: store, path: {{ quote . }}, writable: true, source: { hostPath: { path: {{ quote . }}, type: Directory } } }
  - { name: state, path: /state, writable: true, source: { hostPath: { path: /var/lib/lifeboat, type: DirectoryOrCreate } } }
{{- end }}
{{- with .Values.claim }}
  - { name: store, path: /backups, writable: true, source: { persistentVolumeClaim: { claimName: {{ quote . }} } } }
{{- end }}
{{- range $name, $secret := dict "tls" .Values.tlsSecret.name "identity" .Values.identitySecret.name }}
  {{- if $secret }}
  - { name: {{ $name }}, path: /secrets/{{ $name }}, source: { secret: { secretName: {{ quote $secret }}, defaultMode: 0400 } } }
  {{- end }}
{{- end }}
{{- end }}
