{{- if or .Values.alloy.enabled .Values.scrapeConfigs }}
{{- $plan := include "kiln.plan" . | fromYaml }}
{{- $name := printf "%s-scraper" $plan.name }}
{{- $scraper := .Values.scraper }}
{{- $config := include "kiln.scrapeConfig" . }}
{{- $discovers := contains "kubernetes_sd_configs" $config }}
apiVersion: v1
kind: ServiceAccount
{{ include "kiln.metadata" (list . "scraper" $name) }}
{{- if and $discovers .Values.pyroscope.rbac.create }}
{{- $role := printf "%s:%s" .Release.Namespace $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels: {{- include "kiln.labels" (list . "scraper") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels: {{- include "kiln.labels" (list . "scraper") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
---
apiVersion: v1
kind: Secret
{{ include "kiln.metadata" (list . "scraper" $name) }}
data:
  kiln.yaml: {{ b64enc $config }}
---
{{ include "kiln.collectorService" (list . "scraper" $name) }}
---
# The number in a pod's name is its share of the targets.
apiVersion: apps/v1
kind: StatefulSet
{{ include "kiln.metadata" (list . "scraper" $name) }}
spec:
  replicas: {{ $scraper.replicaCount }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "kiln.selector" (list . "scraper") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kiln.labels" (list . "scraper") | nindent 8 }}
      annotations: {{ merge (dict "kiln/config" (sha256sum $config)) ($scraper.podAnnotations | default dict) | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ $discovers }}
      securityContext: {{- toYaml .Values.pyroscope.podSecurityContext | nindent 8 }}
      {{- $flags := dict "config.file" "/etc/kiln/config/kiln.yaml" "agent.shard-count" $scraper.replicaCount }}
      {{- include "kiln.collector" (list . $plan "scraper" $scraper $flags .Values.pyroscope.securityContext) | nindent 6 }}
{{- end }}
