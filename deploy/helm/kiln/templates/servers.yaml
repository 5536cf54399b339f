{{- $plan := include "kiln.plan" . | fromYaml }}
{{- include "kiln.checkUpgrade" (list . $plan) }}
{{- $account := .Values.pyroscope.serviceAccount }}
{{- if $account.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "kiln.metadata" (list . "" (include "kiln.serviceAccount" .) $account) }}
{{- end }}
---
# A Secret, because a configuration may hold keys.
apiVersion: v1
kind: Secret
{{ include "kiln.metadata" (list . "" (printf "%s-config" $plan.name) (dict "annotations" (dict "kiln/bucket" $plan.bucket))) }}
data:
  kiln.yaml: {{ include "kiln.configFile" (list . $plan) | b64enc }}
  overrides.yaml: {{ dict "overrides" (.Values.pyroscope.tenantOverrides | default dict) | toYaml | b64enc }}

{{- range $target, $pod := $plan.workloads }}
{{- $scaling := $pod.autoscaling | default dict }}
---
apiVersion: apps/v1
kind: {{ $pod.kind }}
{{ include "kiln.metadata" (list $ $target $pod.name) }}
spec:
  {{- if not $scaling.enabled }}
  replicas: {{ $pod.replicaCount }}
  {{- end }}
  {{- if eq $pod.kind "StatefulSet" }}
  serviceName: {{ $pod.name }}-headless
  # A pod that is down does not hold up the start of others. Updates still go one at a time.
  podManagementPolicy: Parallel
  {{- end }}
  {{- if $pod.persistence.enabled }}
  {{- include "kiln.claim" $pod.persistence | nindent 2 }}
  {{- end }}
  selector:
    matchLabels: {{- include "kiln.selector" (list $ $target) | nindent 6 }}
  template: {{- include "kiln.serverPod" (list $ $plan $target) | nindent 4 }}

{{- if $pod.podDisruptionBudget.enabled }}
---
{{ include "kiln.budget" (list $ $target $pod.name $pod.podDisruptionBudget) }}
{{- end }}

{{- if $scaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "kiln.metadata" (list $ $target $pod.name) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: {{ $pod.kind }}, name: {{ $pod.name }}}
  {{- $least := $scaling.minReplicas | default $pod.replicaCount }}
  minReplicas: {{ $least }}
  maxReplicas: {{ $scaling.maxReplicas | default (mul 4 $least) }}
  metrics:
    {{- $goals := dict "cpu" ($scaling.targetCPUUtilizationPercentage | default 70) "memory" $scaling.targetMemoryUtilizationPercentage }}
    {{- range $resource, $goal := $goals }}
    {{- if $goal }}
    - type: Resource
      resource: {name: {{ $resource }}, target: {type: Utilization, averageUtilization: {{ $goal }}}}
    {{- end }}
    {{- end }}
  {{- with $scaling.behavior }}
  behavior: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
