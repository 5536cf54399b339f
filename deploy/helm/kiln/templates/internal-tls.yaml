{{- $plan := include "kiln.plan" . | fromYaml }}
{{- if and $plan.internalTLS (not .Values.tls.internal.existingSecret) }}
{{- $name := printf "%s-internal" $plan.name }}
{{- $host := .Values.tls.internal.serverName }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
{{ include "kiln.metadata" (list . "" $name (dict "annotations" (dict "kiln/server-name" $host))) }}
data:
  {{- if eq $host (dig "metadata" "annotations" "kiln/server-name" "" $installed) }}
  {{- toYaml $installed.data | nindent 2 }}
  {{- else }}
  {{- /* The authority's key is not kept, so it signs nothing else. */}}
  {{- $authority := genCA (printf "%s authority" $name) 3650 }}
  {{- $own := genSignedCert $host nil (list $host) 3650 $authority }}
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $own.Cert }}
  tls.key: {{ b64enc $own.Key }}
  {{- end }}
{{- end }}
