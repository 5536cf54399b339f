{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "kiln.metadata" (list . "" (include "kiln.name" .) $monitor) }}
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
    - port: {{ quote .Values.pyroscope.service.port_name }}
      scheme: {{ empty .Values.tls.existingSecret | ternary ($monitor.scheme | default "http") "https" }}
      {{- with $monitor.tokenSecret }}
      authorization: {credentials: {name: {{ quote . }}, key: token}}
      {{- end }}
      {{- range $key := list "interval" "scrapeTimeout" "tlsConfig" "relabelings" "metricRelabelings" }}
      {{- with get $monitor $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}
