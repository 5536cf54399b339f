{{/* The components of Pyroscope that have no pods here. */}}
{{- define "kiln.absorbed" -}}
query-frontend query-scheduler tenant-settings ad-hoc-profiles admin overrides-exporter segment-writer metastore query-backend compaction-worker
{{- end }}

{{/*
What the values come to, as YAML, once they have passed the checks:

  name        of the release's objects
  workloads   for each target, the values of its pods, with `name`, `kind` and `ingests`
  write, read the workloads that take writes and queries
  ingesters   how many there are
  clustered, ownEtcd, internalTLS
  config      kiln's configuration
  bucket      a URL that tells this bucket from others
*/}}
{{- define "kiln.plan" -}}
{{- $values := .Values.pyroscope }}
{{- $name := include "kiln.name" . }}
{{- $shared := omit $values "components" "config" "structuredConfig" "tenantOverrides" }}
{{- $plan := dict "name" $name "workloads" dict "write" "all" "read" "all" }}
{{- $holder := "all" }}
{{- if or .Values.architecture.microservices.enabled $values.components }}
  {{- $holder = "ingester" }}
  {{- $_ := set $plan "write" "distributor" }}
  {{- $_ := set $plan "read" "querier" }}
  {{- range $target := list "distributor" "ingester" "querier" "store-gateway" "compactor" }}
    {{- $usual := dict "kind" "Deployment" "replicaCount" 2 "persistence" (dict "enabled" false) "ingests" false }}
    {{- if eq $target "ingester" }}
      {{- $usual = dict "kind" "StatefulSet" "replicaCount" 3 "ingests" true }}
    {{- end }}
    {{- $given := get ($values.components | default dict) $target | default dict }}
    {{- if dig "persistence" "enabled" false $given }}
      {{- $_ := set $usual "kind" "StatefulSet" }}
    {{- end }}
    {{- $own := dict "name" (printf "%s-%s" $name $target) }}
    {{- $_ := set $plan.workloads $target (mergeOverwrite (deepCopy $shared) $usual (deepCopy $given) $own) }}
  {{- end }}
{{- else }}
  {{- $_ := set $plan.workloads "all" (mergeOverwrite (deepCopy $shared) (dict "name" $name "kind" "StatefulSet" "ingests" true)) }}
{{- end }}
{{- $_ := set $plan "holder" $holder }}
{{- $_ := set $plan "ingesters" (get $plan.workloads $holder).replicaCount }}
{{- $clustered := or (eq $holder "ingester") (gt (int $plan.ingesters) 1) .Values.etcd.keep (not (empty .Values.etcd.external.endpoints)) }}
{{- $_ := set $plan "clustered" $clustered }}

{{- $config := include "kiln.config" (list . $plan) | fromYaml }}
{{- $_ := set $plan "config" $config }}
{{- $endpoints := include "kiln.setting" (list $plan "etcd.endpoints" "ingester.lifecycler.ring.kvstore.etcd.endpoints") }}
{{- $_ := set $plan "ownEtcd" (and $clustered (eq $endpoints (include "kiln.etcdEndpoints" .))) }}
{{- $internal := .Values.tls.internal }}
{{- $_ := set $plan "internalTLS" (and $clustered (not (empty (or $internal.enabled $internal.existingSecret .Values.auth.existingSecret)))) }}
{{- $_ := set $plan "bucket" (include "kiln.bucket" (list . $plan)) }}
{{- include "kiln.check" (list . $plan) }}
{{- toYaml $plan }}
{{- end }}

{{/* Takes the plan, a flag and its key. Gives the value that an ingester will see, as text. */}}
{{- define "kiln.setting" -}}
{{- $plan := first . }}
{{- $value := $plan.config }}
{{- range splitList "." (last .) }}
  {{- if kindIs "map" $value }}{{ $value = get $value . }}{{ end }}
{{- end }}
{{- $flags := (get $plan.workloads $plan.holder).extraArgs | default dict }}
{{- if hasKey $flags (index . 1) }}{{ $value = get $flags (index . 1) }}{{ end }}
{{- include "kiln.text" $value }}
{{- end }}

{{/* Helm reads every number as a float, and would print a large one with an exponent. */}}
{{- define "kiln.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end }}
{{- end }}

{{/* Takes the root and the plan. */}}
{{- define "kiln.bucket" -}}
{{- $plan := last . }}
{{- $backend := include "kiln.setting" (list $plan "storage.backend" "storage.backend") | lower }}
{{- $key := get (dict "s3" "bucket_name" "gcs" "bucket_name" "azure" "container_name") $backend | default "dir" }}
{{- $place := include "kiln.setting" (list $plan (printf "storage.%s.%s" $backend (replace "_" "-" $key)) (printf "storage.%s.%s" $backend $key)) }}
{{- if not $place }}
  {{- fail (printf "The storage backend is %s, but no bucket is named. Set storage.%s.%s." $backend $backend $key) }}
{{- end }}
{{- $older := include "kiln.setting" (list $plan "storage.storage-prefix" "storage.storage_prefix") }}
{{- $prefix := include "kiln.setting" (list $plan "storage.prefix" "storage.prefix") | default $older }}
{{- $endpoint := include "kiln.setting" (list $plan "storage.s3.endpoint" "storage.s3.endpoint") }}
{{- $account := include "kiln.setting" (list $plan "storage.azure.account-name" "storage.azure.account_name") }}
{{- $home := get (dict "filesystem" (first .).Values.storage.filesystem.existingClaim "s3" (print $endpoint "/") "azure" (print $account "/")) $backend }}
{{- printf "%s://%s%s/%s" $backend $home $place (trimAll "/" $prefix) }}
{{- end }}

{{- define "kiln.etcdEndpoints" -}}
{{- $name := printf "%s-etcd" (include "kiln.name" .) }}
{{- range until 3 }}{{ if . }},{{ end }}{{ $name }}-{{ . }}.{{ $name }}.{{ $.Release.Namespace }}.svc:2379{{ end }}
{{- end }}

{{/* Takes the root and the plan. */}}
{{- define "kiln.writeURL" -}}
{{- $root := first . }}
{{- $workload := get (last .).workloads (last .).write }}
{{- $root.Values.tls.existingSecret | empty | ternary "http" "https" }}://{{ $workload.name }}.{{ $root.Release.Namespace }}.svc:{{ $workload.service.port }}
{{- end }}
