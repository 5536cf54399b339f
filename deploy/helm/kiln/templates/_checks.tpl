{{/* Takes the root and the plan. Fails on values that would lose profiles, or could not start. */}}
{{- define "kiln.check" -}}
{{- include "kiln.checkBucket" . }}
{{- include "kiln.checkWorkloads" . }}
{{- $values := (first .).Values }}
{{- $collects := or $values.alloy.enabled $values.scrapeConfigs $values.ebpf.enabled }}
{{- if and $values.auth.existingSecret $collects (not $values.collectors.tokenSecret) }}
  {{- fail "With auth.existingSecret, all that the collectors send would be refused. Set collectors.tokenSecret, or turn off alloy.enabled, scrapeConfigs and ebpf.enabled." }}
{{- end }}
{{- if and $values.auth.existingSecret $values.serviceMonitor.enabled (not $values.serviceMonitor.tokenSecret) }}
  {{- fail "With auth.existingSecret, /metrics needs a token. Set serviceMonitor.tokenSecret." }}
{{- end }}
{{- end }}

{{- define "kiln.checkBucket" -}}
{{- $values := (first .).Values }}
{{- $plan := last . }}
{{- $remedy := "Set minio.enabled=true, or storage.backend to s3, gcs or azure" }}
{{- if hasPrefix "filesystem:" $plan.bucket }}
  {{- $dir := include "kiln.setting" (list $plan "storage.filesystem.dir" "storage.filesystem.dir") | clean }}
  {{- $volume := empty $values.storage.filesystem.existingClaim | ternary "/data" "/bucket" }}
  {{- if not (hasPrefix (print $volume "/") (print $dir "/")) }}
    {{- fail (printf "The bucket's directory %s is not on the volume at %s, so its profiles would not be kept. Leave it unset; storage.filesystem.existingClaim gives it a volume of its own." $dir $volume) }}
  {{- else if $values.storage.filesystem.existingClaim }}
  {{- else if $plan.clustered }}
    {{- fail (printf "Several pods cannot share a local directory: each would hold a part of the profiles, and no query would see the rest. %s." $remedy) }}
  {{- else if not (or $plan.workloads.all.persistence.enabled $values.storage.allowEphemeral) }}
    {{- fail (printf "Without a volume or an object store, every profile is lost with the pod. %s, or pyroscope.persistence.enabled=true. For a trial, set storage.allowEphemeral=true." $remedy) }}
  {{- end }}
{{- end }}
{{- if and (hasPrefix "s3:" $plan.bucket) (not (include "kiln.setting" (list $plan "storage.s3.endpoint" "storage.s3.endpoint"))) }}
  {{- fail "The storage backend is s3, but it has no endpoint. Set storage.s3.endpoint, such as s3.<region>.amazonaws.com." }}
{{- end }}
{{- if and $values.minio.enabled (not $values.minio.persistence.enabled) (not $values.storage.allowEphemeral) }}
  {{- fail "Without a volume, every profile is lost with MinIO's pod. Set minio.persistence.enabled=true. For a trial, set storage.allowEphemeral=true." }}
{{- end }}
{{- end }}

{{/* Takes the plan. Gives "true" if an ingester keeps its profiles on its disk when it stops. */}}
{{- define "kiln.staysInRing" -}}
{{- $value := include "kiln.setting" (list . "ingester.unregister-on-shutdown" "ingester.lifecycler.unregister_on_shutdown") }}
{{- if has (lower $value) (list "false" "f" "0" "no" "n" "off") }}true{{ end }}
{{- end }}

{{- define "kiln.checkWorkloads" -}}
{{- $plan := last . }}
{{- range $target, $pod := $plan.workloads }}
  {{- range $flag := list "target" "config.file" "pyroscopedb.data-path" "server.http-listen-port" "server.grpc-listen-port" "ingester.lifecycler.ID" }}
    {{- if hasKey ($pod.extraArgs | default dict) $flag }}
      {{- fail (printf "extraArgs sets %s, which must agree with the pod's volumes, ports and name. The chart sets it." $flag) }}
    {{- end }}
  {{- end }}
  {{- if and $plan.clustered (ne (dig "ring.store" "etcd" ($pod.extraArgs | default dict)) "etcd") }}
    {{- fail "extraArgs sets ring.store, but without etcd each pod would answer alone. Leave it unset." }}
  {{- end }}
  {{- range $flag, $value := $pod.extraArgs }}
    {{- $shared := get ((first $).Values.pyroscope.extraArgs | default dict) $flag }}
    {{- if and (regexMatch "^(storage\\.|auth\\.|retention-|compactor.blocks-retention|runtime-config.file|distributor.(replication|zone)-|etcd.endpoints|ring.prefix)" $flag) (ne (toJson $value) (toJson $shared)) }}
      {{- fail (printf "Only the %s has this value of %s, but all components must agree on it. Set it in pyroscope.extraArgs." $target $flag) }}
    {{- end }}
  {{- end }}
  {{- if and (ne $pod.kind "StatefulSet") (or $pod.ingests $pod.persistence.enabled) }}
    {{- fail (printf "As a %s, the %s would not find its name and its disk again after a restart. Its kind must be StatefulSet." $pod.kind $target) }}
  {{- end }}
  {{- if and $pod.ingests (dig "autoscaling" "enabled" false $pod) }}
    {{- fail "Ingesters hold profiles, so they are not autoscaled. Set their replicaCount." }}
  {{- end }}
{{- end }}
{{- $holder := get $plan.workloads $plan.holder }}
{{- if and (include "kiln.staysInRing" $plan) (not $holder.persistence.enabled) }}
  {{- fail "With no volume, an ingester that does not upload when it stops loses its recent profiles. Leave ingester.unregister-on-shutdown on, or enable persistence." }}
{{- end }}
{{- if and (not $holder.persistence.enabled) (lt (int $holder.terminationGracePeriodSeconds) 60) }}
  {{- fail "With no volume, an ingester that is killed before it has uploaded loses its recent profiles. Set terminationGracePeriodSeconds to 60 or more, or enable persistence." }}
{{- end }}
{{- $factor := include "kiln.setting" (list $plan "distributor.replication-factor" "ingester.lifecycler.ring.replication_factor") | atoi }}
{{- if and $plan.ingesters (gt $factor (int $plan.ingesters)) }}
  {{- fail (printf "A replication factor of %d needs as many ingesters, and there are %v. Raise replicaCount, or lower pyroscope.replicationFactor." $factor $plan.ingesters) }}
{{- end }}
{{- end }}

{{/* Compares with what is installed, which `helm template` cannot see. */}}
{{- define "kiln.checkUpgrade" -}}
{{- $root := first . }}
{{- $plan := last . }}
{{- $installed := dig "metadata" "annotations" dict (lookup "v1" "Secret" $root.Release.Namespace (printf "%s-config" $plan.name)) }}
{{- $bucket := get $installed "kiln/bucket" }}
{{- if and $bucket (ne $bucket $plan.bucket) (not $root.Values.storage.allowChange) }}
  {{- fail (printf "The profiles are in %s, and would no longer be read if the bucket became %s. Copy them over, and then set storage.allowChange=true." $bucket $plan.bucket) }}
{{- end }}
{{- $holder := get $plan.workloads $plan.holder }}
{{- $sets := dict }}
{{- range dig "items" list (lookup "apps/v1" "StatefulSet" $root.Release.Namespace "") }}
  {{- $labels := .metadata.labels | default dict }}
  {{- if and (eq (get $labels "app.kubernetes.io/name") "kiln") (eq (get $labels "app.kubernetes.io/instance") $root.Release.Name) }}
    {{- $_ := set $sets (get $labels "app.kubernetes.io/component") . }}
  {{- end }}
{{- end }}
{{- range $component, $name := dict "all" $plan.name "ingester" (printf "%s-ingester" $plan.name) }}
{{- with $live := get $sets $component }}
  {{- if ne $live.metadata.name $name }}
    {{- fail (printf "As %s, the pods of %s would start on new volumes, and leave their profiles on the old. Keep pyroscope.nameOverride and pyroscope.fullnameOverride as they were." $name $live.metadata.name) }}
  {{- end }}
  {{- $stays := dig "spec" "template" "metadata" "annotations" "kiln/stays-in-ring" "" $live }}
  {{- $remaining := eq $name $holder.name | ternary $plan.ingesters 0 }}
  {{- if and $stays (lt (int $remaining) (int $live.spec.replicas)) }}
    {{- fail (printf "The pods of %s do not upload when they stop, so removing one would strand its recent profiles. First upgrade with ingester.unregister-on-shutdown on, and wait for the rollout." $name) }}
  {{- end }}
  {{- if and $sets.etcd (not $plan.ownEtcd) (or $live.spec.replicas (dig "status" "replicas" 0 $live)) }}
    {{- fail (printf "This would remove the chart's etcd, which the pods of %s need to leave the ring. Set etcd.keep=true. To do without that etcd, first upgrade to no ingesters, and wait until they are gone." $name) }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
