{{/* A release that is called after either product keeps its name, and so do its Services. The
length leaves room for "-store-gateway-headless". */}}
{{- define "kiln.name" -}}
{{- $values := .Values.pyroscope }}
{{- $product := $values.nameOverride | default (contains "pyroscope" .Release.Name | ternary "pyroscope" .Chart.Name) }}
{{- $name := contains $product .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $product) }}
{{- $name = $values.fullnameOverride | default $name }}
{{- if gt (len $name) 38 }}
  {{- fail (printf "The name %s is over 38 characters, so the names of its pods and Services would not fit. Set pyroscope.fullnameOverride." $name) }}
{{- end }}
{{- $name }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "kiln.selector" -}}
app.kubernetes.io/name: kiln
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with index . 1 }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "kiln.labels" -}}
{{- $root := first . }}
{{- $more := dict "app.kubernetes.io/managed-by" $root.Release.Service "app.kubernetes.io/version" $root.Chart.AppVersion }}
{{- merge (include "kiln.selector" . | fromYaml) $root.Values.pyroscope.extraLabels $more | toYaml }}
{{- end }}

{{/* Takes the root, a component, a name, and perhaps a map with labels and annotations. */}}
{{- define "kiln.metadata" -}}
{{- $more := eq (len .) 4 | ternary (last .) dict -}}
metadata:
  name: {{ index . 2 | quote }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels: {{- merge (include "kiln.labels" . | fromYaml) ($more.labels | default dict) | toYaml | nindent 4 }}
  {{- with $more.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Takes the root and an image's values. */}}
{{- define "kiln.image" -}}
{{- $root := first . }}
{{- $image := last . }}
{{- $path := list ($image.registry | default $root.Values.global.imageRegistry) $image.repository | compact | join "/" -}}
image: {{ printf "%s:%v" $path ($image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy | default "IfNotPresent" }}
{{- end }}

{{- define "kiln.serviceAccount" -}}
{{- $account := .Values.pyroscope.serviceAccount }}
{{- $account.name | default ($account.create | ternary (include "kiln.name" .) "default") }}
{{- end }}
