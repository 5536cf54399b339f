{{- if .Values.networkPolicy.enabled }}
{{- $plan := include "kiln.plan" . | fromYaml }}
{{- $release := dict "podSelector" (dict "matchLabels" (include "kiln.selector" (list . "") | fromYaml)) }}
{{- /* Of every shape, for the pods of the last one must still upload and leave the ring. */}}
{{- $members := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (list "all" "distributor" "ingester" "querier" "store-gateway" "compactor" "etcd") }}
{{- $inside := list (merge (dict "podSelector" (dict "matchExpressions" (list $members))) $release) }}
{{- $outside := list }}
{{- with .Values.networkPolicy.from }}{{ $outside = append . $release }}{{ end }}

{{- /* For each component, who may reach which ports. No peers means all. */}}
{{- $rules := dict }}
{{- range $target, $pod := $plan.workloads }}
  {{- $own := list (list $outside $pod.service.port) }}
  {{- if $plan.clustered }}{{ $own = append $own (list $inside $pod.grpc.port) }}{{ end }}
  {{- $_ := set $rules $target $own }}
{{- end }}
{{- if $plan.ownEtcd }}{{ $_ := set $rules "etcd" (list (list $inside 2379) (list $inside 2380)) }}{{ end }}
{{- if .Values.minio.enabled }}{{ $_ := set $rules "minio" (list (list $inside 9000)) }}{{ end }}
{{- if or .Values.alloy.enabled .Values.scrapeConfigs }}{{ $_ := set $rules "scraper" (list (list $outside 4040)) }}{{ end }}
{{- if .Values.ebpf.enabled }}{{ $_ := set $rules "ebpf" (list (list $outside 4040)) }}{{ end }}

{{- range $component, $own := $rules }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "kiln.metadata" (list $ $component (printf "%s-%s" $plan.name $component)) }}
spec:
  podSelector:
    matchLabels: {{- include "kiln.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $own }}
    - ports: [{port: {{ last . }}}]
      {{- with first . }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
