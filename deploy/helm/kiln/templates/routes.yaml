{{- $plan := include "kiln.plan" . | fromYaml }}
{{- $routes := list }}
{{- if ne $plan.write $plan.read }}
  {{- $prefix := include "kiln.setting" (list $plan "server.path-prefix" "server.http_path_prefix") | trimAll "/" }}
  {{- range $path := list "push.v1.PusherService/" "ingest" "pyroscope/ingest" "v1development/profiles" "opentelemetry.proto.collector.profiles.v1development.ProfilesService/" }}
    {{- range $start := list "" $prefix | uniq }}
      {{- $routes = append $routes (list (list $start $path | compact | join "/" | print "/") (get $plan.workloads $plan.write)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $routes = append $routes (list "/" (get $plan.workloads $plan.read)) }}

{{- $ingress := .Values.ingress }}
{{- if $ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "kiln.metadata" (list . "" $plan.name $ingress) }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tls }}
  tls: {{ toJson . }}
  {{- end }}
  rules:
    {{- range $host := $ingress.hosts | default (list "") }}
    - host: {{ quote $host }}
      http:
        paths:
          {{- range $routes }}
          - path: {{ first . | quote }}
            pathType: {{ $ingress.pathType }}
            backend: {service: {name: {{ (last .).name }}, port: {number: {{ (last .).service.port }}}}}
          {{- end }}
    {{- end }}
{{- end }}

{{- $route := .Values.httpRoute }}
{{- if $route.enabled }}
{{- $gateway := dict "name" (required "httpRoute needs httpRoute.gateway.name." $route.gateway.name) }}
{{- range $key, $value := $route.gateway }}{{ if $value }}{{ $_ := set $gateway $key $value }}{{ end }}{{ end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "kiln.metadata" (list . "" $plan.name $route) }}
spec:
  parentRefs: [{{ toJson $gateway }}]
  {{- with $route.hostnames }}
  hostnames: {{ toJson . }}
  {{- end }}
  rules:
    {{- range $routes }}
    - matches: [{path: {type: PathPrefix, value: {{ first . | quote }}}}]
      backendRefs: [{name: {{ (last .).name }}, port: {{ (last .).service.port }}}]
      {{- with $route.timeouts }}
      timeouts: {{ toJson . }}
      {{- end }}
    {{- end }}
{{- end }}
