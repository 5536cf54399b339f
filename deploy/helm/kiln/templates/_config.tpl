{{/* Takes the root and the plan so far. The user's configuration goes over the chart's. */}}
{{- define "kiln.config" -}}
{{- $root := first . }}
{{- $values := $root.Values.pyroscope }}
{{- $text := tpl ($values.config | default "") $root | fromYaml }}
{{- with $text.Error }}{{ fail (printf "pyroscope.config is not YAML: %s" .) }}{{ end }}
{{- $own := include "kiln.ownConfig" . | fromYaml }}
{{- mergeOverwrite $own $text (deepCopy ($values.structuredConfig | default dict)) | toYaml }}
{{- end }}

{{/* A value "from-env:NAME" stands for a secret; see kiln.configFile. */}}
{{- define "kiln.ownConfig" -}}
{{- $root := first . }}
{{- $plan := last . }}
{{- $values := $root.Values }}
runtime_config:
  file: /etc/kiln/config/overrides.yaml
self_profiling:
  disable_push: {{ $values.pyroscope.disableSelfProfile }}
storage: {{- include "kiln.storageConfig" $root | nindent 2 }}
ingester:
  lifecycler:
    ring:
      replication_factor: {{ $values.pyroscope.replicationFactor | default (ge (int $plan.ingesters) 3 | ternary 3 1) }}
      {{- if $plan.clustered }}
      {{- $etcd := $values.etcd.external }}
      zone_awareness_enabled: {{ $values.pyroscope.zoneAwareReplication }}
      kvstore:
        prefix: {{ printf "%s/%s/" $root.Release.Namespace $plan.name | quote }}
        etcd:
          endpoints: {{ join "," $etcd.endpoints | default (include "kiln.etcdEndpoints" $root) | quote }}
          {{- with $etcd.username }}
          username: {{ quote . }}
          {{- end }}
          {{- if $etcd.existingSecret }}
          password: from-env:KILN_ETCD_PASSWORD
          {{- end }}
          tls_enabled: {{ $etcd.tls.enabled }}
          {{- if $etcd.tls.existingSecret }}
          tls_ca_path: /etc/kiln/etcd/ca.crt
          {{- end }}
          {{- if $etcd.tls.clientCertificate }}
          tls_cert_path: /etc/kiln/etcd/tls.crt
          tls_key_path: /etc/kiln/etcd/tls.key
          {{- end }}
      {{- end }}
{{- end }}

{{- define "kiln.storageConfig" -}}
{{- $storage := .Values.storage }}
{{- $minio := .Values.minio }}
{{- $backend := $storage.backend | default ($minio.enabled | ternary "s3" "filesystem") }}
{{- if and $minio.enabled (ne $backend "s3") }}
  {{- fail (printf "minio.enabled is set, but storage.backend is %s. Choose one." $backend) }}
{{- end }}
{{- range $other := list "s3" "gcs" "azure" }}
  {{- if and (get $storage $other) (not $storage.backend) (ne $other $backend) }}
    {{- fail (printf "storage.%s is set but not used, so profiles would not go there. Set storage.backend=%s." $other $other) }}
  {{- end }}
{{- end }}
{{- $keys := dict }}
{{- if eq $backend "filesystem" }}
  {{- $keys = dict "dir" (empty $storage.filesystem.existingClaim | ternary "/data/bucket" "/bucket") }}
{{- else }}
  {{- $given := get $storage $backend | default dict }}
  {{- $keys = (include "kiln.snakeCase" (omit $given "existingSecret") | fromJson).value }}
  {{- range $short := list "bucket" "container" }}
    {{- with get $keys $short }}{{ $keys = set (omit $keys $short) (print $short "_name") . }}{{ end }}
  {{- end }}
  {{- if and (eq $backend "azure") $given.existingSecret }}
    {{- $_ := set $keys "account_key" "from-env:KILN_AZURE_ACCOUNT_KEY" }}
  {{- end }}
  {{- if $minio.enabled }}
    {{- $endpoint := printf "%s-minio.%s.svc:9000" (include "kiln.name" .) .Release.Namespace }}
    {{- $keys = mergeOverwrite (dict "endpoint" $endpoint "insecure" true "bucket_name" (first $minio.buckets).name) $keys }}
  {{- end }}
{{- end }}
{{- $config := dict "backend" $backend $backend $keys }}
{{- with $storage.prefix }}{{ $_ := set $config "prefix" . }}{{ end }}
{{- toYaml $config }}
{{- end }}

{{/* Gives {"value": ...} as JSON, with keys such as jobName turned to job_name at every depth.
Names that the user chose stay as they are. */}}
{{- define "kiln.snakeCase" -}}
{{- $out := . }}
{{- if kindIs "map" . }}
  {{- $out = dict }}
  {{- range $key, $value := . }}
    {{- if not (has $key (list "labels" "params")) }}
      {{- $value = (include "kiln.snakeCase" $value | fromJson).value }}
    {{- end }}
    {{- $key = regexReplaceAll "([A-Z])([A-Z][a-z])" $key "${1}_${2}" }}
    {{- $_ := set $out (regexReplaceAll "([a-z0-9])([A-Z])" $key "${1}_${2}" | lower) $value }}
  {{- end }}
{{- else if kindIs "slice" . }}
  {{- $out = list }}
  {{- range . }}{{ $out = append $out (include "kiln.snakeCase" . | fromJson).value }}{{ end }}
{{- end }}
{{- dict "value" $out | toJson }}
{{- end }}

{{/* Takes the plan. Gives "true" if the configuration has secrets to fill in. */}}
{{- define "kiln.expands" -}}
{{- if contains "from-env:KILN_" (toYaml .config) }}true{{ end }}
{{- end }}

{{/* Takes the root and the plan. kiln fills in variables before it parses, so a secret goes in a
block scalar, where no character is special. The rest stays plain unless the user asked. */}}
{{- define "kiln.configFile" -}}
{{- $plan := last . }}
{{- $text := toYaml $plan.config }}
{{- if include "kiln.expands" $plan }}
  {{- if not (hasKey ((first .).Values.pyroscope.extraArgs | default dict) "config.expand-env") }}
    {{- $text = replace "$" "$$" $text }}
  {{- end }}
  {{- $text = regexReplaceAll "(?m)^( *)(\\w+): from-env:(KILN_\\w+)$" $text "${1}${2}: |2-\n${1}  $${${3}}" }}
{{- end }}
{{- $text }}
{{ end }}

{{/* The scraper's jobs, as the YAML of its configuration. */}}
{{- define "kiln.scrapeConfig" -}}
{{- $jobs := (include "kiln.snakeCase" (.Values.scrapeConfigs | default list) | fromJson).value }}
{{- range $job := $jobs }}
  {{- $profiling := $job.profiling_config | default dict }}
  {{- /* Guides have one switch and one path: that of the handlers' folder, or of the CPU profile. */}}
  {{- $pprof := $profiling.pprof | default dict }}
  {{- $_ := unset $profiling "pprof" }}
  {{- $path := $pprof.path | default "" }}
  {{- range $kind, $file := dict "process_cpu" "profile" "memory" "allocs" "goroutine" "goroutine" "mutex" "mutex" "block" "block" }}
    {{- $own := pick $pprof "enabled" }}
    {{- if regexMatch "(pprof|/)$" $path }}
      {{- $_ := set $own "path" (printf "%s/%s" (trimSuffix "/" $path) $file) }}
    {{- else if and $path (eq $kind "process_cpu") }}
      {{- $_ := set $own "path" $path }}
    {{- end }}
    {{- if $own }}{{ $_ := set $profiling $kind (mergeOverwrite $own (get $profiling $kind | default dict)) }}{{ end }}
  {{- end }}
{{- end }}
{{- if .Values.alloy.enabled }}
  {{- $jobs = append $jobs (dict "job_name" "annotated-pods" "kubernetes_sd_configs" (list (dict "role" "pod"))) }}
{{- end }}
{{- dict "scrape_configs" $jobs | toYaml }}
{{- end }}
