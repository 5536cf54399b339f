{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
{{- $plan := include "kiln.plan" . | fromYaml }}
{{- /* The alerts sum by job, which would otherwise be one for each Service. */}}
{{- $job := dict "action" "replace" "targetLabel" "job" "replacement" (printf "%s/%s" .Release.Namespace $plan.name) }}
{{- $common := dict "relabelings" (prepend ($monitor.relabelings | default list) $job) }}
{{- range $key := list "interval" "scrapeTimeout" "metricRelabelings" }}
  {{- with get $monitor $key }}{{ $_ := set $common $key . }}{{ end }}
{{- end }}
{{- with $monitor.tokenSecret }}
  {{- $_ := set $common "authorization" (dict "credentials" (dict "name" . "key" "token")) }}
{{- end }}

{{- $servers := dict "port" .Values.pyroscope.service.port_name "scheme" ($monitor.scheme | default "http") }}
{{- if .Values.tls.existingSecret }}
  {{- /* Prometheus dials a pod's address, so it expects the certificate that the collectors do. */}}
  {{- $tls := dict "serverName" (printf "%s.%s.svc" (get $plan.workloads $plan.write).name .Release.Namespace) }}
  {{- with .Values.collectors.caSecret }}{{ $_ := set $tls "ca" (dict "secret" (dict "name" . "key" "ca.crt")) }}{{ end }}
  {{- $_ := mergeOverwrite $servers (dict "scheme" "https" "tlsConfig" $tls) }}
{{- end }}
{{- with $monitor.tlsConfig }}{{ $_ := set $servers "tlsConfig" . }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "kiln.metadata" (list . "" $plan.name $monitor) }}
spec:
  {{- with $monitor.namespaceSelector }}
  namespaceSelector: {{ toJson . }}
  {{- end }}
  selector:
    # A pod is behind several Services, and only one has this label.
    matchLabels:
      kiln/metrics: "true"
      {{- include "kiln.selector" (list . "") | nindent 6 }}
    {{- with $monitor.matchExpressions }}
    matchExpressions: {{ toJson . }}
    {{- end }}
  {{- with $monitor.targetLabels }}
  targetLabels: {{ toJson . }}
  {{- end }}
  endpoints:
    - {{ merge $servers $common | toJson }}
    {{- /* Collectors have no TLS, and a token that is otherwise hidden must not go to them. */}}
    {{- if not (and (eq $servers.scheme "https") $monitor.tokenSecret) }}
    - {{ merge (dict "port" "collector") $common | toJson }}
    {{- end }}
{{- end }}
