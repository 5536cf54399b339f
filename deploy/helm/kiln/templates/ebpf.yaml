{{- $ebpf := .Values.ebpf }}
{{- if $ebpf.enabled }}
{{- $plan := include "kiln.plan" . | fromYaml }}
{{- $name := printf "%s-ebpf" $plan.name }}
# The agent reads the names of pods from the node, so its account is granted nothing.
apiVersion: v1
kind: ServiceAccount
{{ include "kiln.metadata" (list . "ebpf" $name) }}
---
{{ include "kiln.collectorService" (list . "ebpf" $name) }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "kiln.metadata" (list . "ebpf" $name) }}
spec:
  selector:
    matchLabels: {{- include "kiln.selector" (list . "ebpf") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kiln.labels" (list . "ebpf") | nindent 8 }}
      annotations: {{ $ebpf.podAnnotations | default dict | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      hostPID: true
      {{- $flags := dict "agent.ebpf.enabled" true "agent.ebpf.node-name" "$(NODE_NAME)" }}
      {{- include "kiln.collector" (list . $plan "ebpf" $ebpf $flags $ebpf.securityContext) | nindent 6 }}
{{- end }}
