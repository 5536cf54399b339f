{{- $plan := include "kiln.plan" . | fromYaml }}
{{- $services := dict }}
{{- range $target, $pod := $plan.workloads }}
  {{- $_ := set $services $pod.name (dict "target" $target) }}
  {{- $_ := set $services (print $pod.name "-headless") (dict "target" $target "headless" true "watched" true) }}
{{- end }}
{{- if eq $plan.read "querier" }}
  {{- /* Where Pyroscope's clients read. */}}
  {{- $_ := set $services (print $plan.name "-query-frontend") (dict "target" "querier") }}
  {{- $_ := set $services (print $plan.name "-query-frontend-headless") (dict "target" "querier" "headless" true) }}
{{- end }}
{{- if .Values.architecture.deployUnifiedServices }}
  {{- $_ := set $services (print .Release.Name "-write") (dict "target" $plan.write "port" 80) }}
  {{- $_ := set $services (print .Release.Name "-read") (dict "target" $plan.read "port" 80) }}
{{- end }}

{{- range $name, $service := $services }}
{{- $values := (get $plan.workloads $service.target).service }}
{{- $more := dict "annotations" (empty $service.headless | ternary $values.annotations $values.headlessAnnotations) }}
{{- if $service.watched }}{{ $_ := set $more "labels" (dict "kiln/metrics" "true") }}{{ end }}
---
apiVersion: v1
kind: Service
{{ include "kiln.metadata" (list $ $service.target $name $more) }}
spec:
  {{- if $service.headless }}
  clusterIP: None
  {{- else if has $service.target (list $plan.write $plan.read) }}
  type: {{ $values.type }}
  {{- end }}
  selector: {{- include "kiln.selector" (list $ $service.target) | nindent 4 }}
  ports:
    - {name: {{ quote $values.port_name }}, port: {{ $service.port | default $values.port }}, targetPort: {{ quote $values.port_name }}}
{{- end }}
