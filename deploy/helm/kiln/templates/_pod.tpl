{{/* Takes a map of flags. */}}
{{- define "kiln.args" -}}
{{- range $flag, $value := . }}
- {{ printf "-%s=%s" $flag (include "kiln.text" $value) | quote }}
{{- end }}
{{- end }}

{{/* Takes a variable, a Secret and a key. */}}
{{- define "kiln.secretEnv" -}}
- name: {{ first . }}
  valueFrom: {secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ last . }}}}
{{- end }}

{{/* Takes a variable and a field of the pod. */}}
{{- define "kiln.fieldEnv" -}}
- name: {{ first . }}
  valueFrom: {fieldRef: {fieldPath: {{ last . | quote }}}}
{{- end }}

{{/* Takes the root and a pod's values. What the spec of every pod has. */}}
{{- define "kiln.placement" -}}
enableServiceLinks: false
{{- $pod := merge (dict) (last .) (pick (first .).Values.pyroscope "imagePullSecrets") }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "priorityClassName" "dnsPolicy" "initContainers" }}
{{- with get $pod $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the root, a component, and whether pods must be even over zones. */}}
{{- define "kiln.spread" -}}
{{- range $key := list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
- topologyKey: {{ $key }}
  maxSkew: 1
  whenUnsatisfiable: {{ and (last $) (hasSuffix "zone" $key) | ternary "DoNotSchedule" "ScheduleAnyway" }}
  labelSelector:
    matchLabels: {{- include "kiln.selector" $ | nindent 6 }}
{{- end }}
{{- end }}

{{/* Takes the values of persistence. */}}
{{- define "kiln.claim" -}}
volumeClaimTemplates:
  - metadata:
      name: data
      {{- with .annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      accessModes: {{ .accessModes | default (list "ReadWriteOnce") | toJson }}
      resources: {requests: {storage: {{ quote .size }}}}
      {{- if kindIs "string" .storageClassName }}
      storageClassName: {{ quote .storageClassName }}
      {{- end }}
{{- end }}

{{/* Takes the root, a component, a name and the values of a budget. */}}
{{- define "kiln.budget" -}}
{{- $budget := last . -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "kiln.metadata" (initial .) }}
spec:
  {{- pick $budget (hasKey $budget "minAvailable" | ternary "minAvailable" "maxUnavailable") | toYaml | nindent 2 }}
  selector:
    matchLabels: {{- include "kiln.selector" . | nindent 6 }}
{{- end }}

{{/* Takes the root, the plan and a target. */}}
{{- define "kiln.serverPod" -}}
{{- $root := first . }}
{{- $values := $root.Values }}
{{- $plan := index . 1 }}
{{- $target := last . }}
{{- $pod := get $plan.workloads $target }}
{{- $zoned := and $plan.clustered $pod.ingests $values.pyroscope.zoneAwareReplication }}
{{- $internalPort := and $plan.clustered (or $pod.ingests (eq $target "store-gateway")) }}

{{- /* Each of these Secrets is a folder of /etc/kiln. */}}
{{- $secrets := dict "config" (printf "%s-config" $plan.name) }}
{{- $flags := dict "target" $target "config.file" "/etc/kiln/config/kiln.yaml" "pyroscopedb.data-path" "/data/local" "server.http-listen-port" $pod.service.port }}
{{- if not (or (dig "limits" "memory" "" ($pod.resources | default dict)) $plan.config.memory_limit) }}
  {{- $_ := set $flags "memory-limit" "2GiB" }}
{{- end }}
{{- if include "kiln.expands" $plan }}{{ $_ := set $flags "config.expand-env" true }}{{ end }}
{{- if $plan.clustered }}
  {{- $_ := merge $flags (dict "ring.store" "etcd" "ingester.lifecycler.ID" "$(POD_NAME)" "ingester.lifecycler.addr" "$(POD_IP)" "server.grpc-listen-port" $pod.grpc.port) }}
  {{- with $values.etcd.external.tls.existingSecret }}{{ $_ := set $secrets "etcd" . }}{{ end }}
{{- end }}
{{- if and $pod.ingests (not $pod.persistence.enabled) }}
  {{- $_ := set $flags "ingester.shutdown-retry-timeout" (printf "%ds" (int $pod.terminationGracePeriodSeconds)) }}
{{- end }}
{{- if $zoned }}{{ $_ := set $flags "ingester.availability-zone" "$(POD_ZONE)" }}{{ end }}
{{- with $values.auth.existingSecret }}
  {{- $_ := set $secrets "auth" . }}
  {{- $_ := set $flags "auth.tokens-file" "/etc/kiln/auth/tokens.yaml" }}
{{- end }}
{{- with $values.tls.existingSecret }}
  {{- $_ := set $secrets "tls" . }}
  {{- $_ := merge $flags (dict "server.http-tls-cert-path" "/etc/kiln/tls/tls.crt" "server.http-tls-key-path" "/etc/kiln/tls/tls.key") }}
{{- end }}
{{- if $plan.internalTLS }}
  {{- $_ := set $secrets "internal" ($values.tls.internal.existingSecret | default (printf "%s-internal" $plan.name)) }}
  {{- $_ := merge $flags (dict "server.grpc-tls-cert-path" "/etc/kiln/internal/tls.crt" "server.grpc-tls-key-path" "/etc/kiln/internal/tls.key" "server.grpc-tls-ca-path" "/etc/kiln/internal/ca.crt" "server.grpc-tls-server-name" $values.tls.internal.serverName) }}
{{- end }}
{{- /* A distributor never opens the bucket, but reads the same configuration. */}}
{{- $storage := eq $target "distributor" | ternary dict $values.storage }}
{{- with dig "gcs" "existingSecret" "" $storage }}{{ $_ := set $secrets "gcs" . }}{{ end }}
{{- $claim := dig "filesystem" "existingClaim" "" $storage }}

{{- $notes := dict "kiln/config" (include "kiln.configFile" (list $root $plan) | sha256sum) }}
{{- if and $pod.ingests (include "kiln.staysInRing" $plan) }}{{ $_ := set $notes "kiln/stays-in-ring" "true" }}{{ end }}
{{- with $values.minio.rootPassword }}{{ $_ := set $notes "kiln/minio" (include "kiln.minioMark" $root) }}{{ end -}}
metadata:
  labels: {{- merge (include "kiln.selector" (list $root $target) | fromYaml) ($pod.extraLabels | default dict) (include "kiln.labels" (list $root $target) | fromYaml) | toYaml | nindent 4 }}
  annotations: {{- merge $notes ($pod.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ include "kiln.serviceAccount" $root | quote }}
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: {{ $pod.terminationGracePeriodSeconds | int }}
  securityContext: {{- toYaml $pod.podSecurityContext | nindent 4 }}
  {{- include "kiln.placement" (list $root $pod) | nindent 2 }}
  topologySpreadConstraints:
    {{- with $pod.topologySpreadConstraints }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    {{- include "kiln.spread" (list $root $target $zoned) | trim | nindent 4 }}
    {{- end }}
  containers:
    - name: kiln
      {{- include "kiln.image" (list $root $pod.image) | nindent 6 }}
      args: {{- include "kiln.args" (mergeOverwrite $flags ($pod.extraArgs | default dict)) | trim | nindent 8 }}
      env:
        {{- include "kiln.fieldEnv" (list "POD_NAME" "metadata.name") | nindent 8 }}
        {{- include "kiln.fieldEnv" (list "POD_IP" "status.podIP") | nindent 8 }}
        {{- if $zoned }}
        {{- include "kiln.fieldEnv" (list "POD_ZONE" "metadata.labels['topology.kubernetes.io/zone']") | nindent 8 }}
        {{- end }}
        {{- with dig "s3" "existingSecret" "" $storage }}
        {{- include "kiln.secretEnv" (list "AWS_ACCESS_KEY_ID" . "AWS_ACCESS_KEY_ID") | nindent 8 }}
        {{- include "kiln.secretEnv" (list "AWS_SECRET_ACCESS_KEY" . "AWS_SECRET_ACCESS_KEY") | nindent 8 }}
        {{- else }}
        {{- if and $storage $values.minio.enabled }}
        {{- include "kiln.secretEnv" (list "AWS_ACCESS_KEY_ID" (include "kiln.minioSecret" $root) "rootUser") | nindent 8 }}
        {{- include "kiln.secretEnv" (list "AWS_SECRET_ACCESS_KEY" (include "kiln.minioSecret" $root) "rootPassword") | nindent 8 }}
        {{- end }}
        {{- end }}
        {{- if $secrets.gcs }}
        - {name: GOOGLE_APPLICATION_CREDENTIALS, value: /etc/kiln/gcs/key.json}
        {{- end }}
        {{- with dig "azure" "existingSecret" "" $storage }}
        {{- include "kiln.secretEnv" (list "KILN_AZURE_ACCOUNT_KEY" . "accountKey") | nindent 8 }}
        {{- end }}
        {{- with $values.etcd.external.existingSecret }}
        {{- include "kiln.secretEnv" (list "KILN_ETCD_PASSWORD" . "password") | nindent 8 }}
        {{- end }}
        {{- range $name, $value := $pod.extraEnvVars }}
        - {{ dict "name" $name "value" (include "kiln.text" $value) | toJson }}
        {{- end }}
        {{- range $name, $entry := $pod.extraCustomEnvVars }}
        - {{ merge (dict "name" $name) $entry | toJson }}
        {{- end }}
      {{- with $pod.extraEnvFrom }}
      envFrom: {{- toYaml . | nindent 8 }}
      {{- end }}
      ports:
        - {name: {{ quote $pod.service.port_name }}, containerPort: {{ $pod.service.port }}}
        {{- if $internalPort }}
        - {name: {{ quote $pod.grpc.port_name }}, containerPort: {{ $pod.grpc.port }}}
        {{- end }}
      {{- $ready := dict "path" "/ready" "port" $pod.service.port_name "scheme" (empty $values.tls.existingSecret | ternary ($pod.service.scheme | default "HTTP") "HTTPS") }}
      {{- $probe := mergeOverwrite (dict "httpGet" $ready "periodSeconds" 5 "timeoutSeconds" 3) ($pod.readinessProbe | default dict) }}
      {{- if pick $probe "tcpSocket" "exec" }}{{ $_ := unset $probe "httpGet" }}{{ end }}
      readinessProbe: {{ toJson $probe }}
      # Not /ready, which waits for etcd and the ring: a restart would not help then.
      livenessProbe: {tcpSocket: {port: {{ quote $pod.service.port_name }}}, periodSeconds: 10, failureThreshold: 6}
      # Replaying the log may take a while.
      startupProbe: {tcpSocket: {port: {{ quote $pod.service.port_name }}}, periodSeconds: 2, failureThreshold: 900}
      {{- if and $plan.clustered (has $target (list $plan.write $plan.read)) }}
      # Requests still come until every node has heard that the pod is going.
      lifecycle: {preStop: {sleep: {seconds: {{ min 5 $pod.terminationGracePeriodSeconds }}}}}
      {{- end }}
      securityContext: {{- toYaml $pod.securityContext | nindent 8 }}
      resources: {{ $pod.resources | default dict | toJson }}
      volumeMounts:
        - {name: data, mountPath: /data}
        {{- range $folder, $_ := $secrets }}
        - {name: {{ $folder }}, mountPath: /etc/kiln/{{ $folder }}, readOnly: true}
        {{- end }}
        {{- if $claim }}
        - {name: bucket, mountPath: /bucket}
        {{- end }}
        {{- range $pod.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
    {{- range $pod.extraContainers }}
    - {{ toJson . }}
    {{- end }}
  volumes:
    {{- if not $pod.persistence.enabled }}
    - {name: data, emptyDir: {}}
    {{- end }}
    {{- range $folder, $secret := $secrets }}
    - {name: {{ $folder }}, secret: {secretName: {{ quote $secret }}}}
    {{- end }}
    {{- with $claim }}
    - {name: bucket, persistentVolumeClaim: {claimName: {{ quote . }}}}
    {{- end }}
    {{- range $pod.extraVolumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{- define "kiln.minioSecret" -}}
{{ .Values.minio.existingSecret | default (printf "%s-minio" (include "kiln.name" .)) }}
{{- end }}

{{/* Changes with MinIO's password, so that pods restart; too short to test guesses against. */}}
{{- define "kiln.minioMark" -}}
{{ print .Values.minio.rootUser .Values.minio.rootPassword | sha256sum | trunc 4 }}
{{- end }}

{{/* Takes the root, a collector's component and its name. */}}
{{- define "kiln.collectorService" -}}
apiVersion: v1
kind: Service
{{ include "kiln.metadata" (append . (dict "labels" (dict "kiln/metrics" "true"))) }}
spec:
  clusterIP: None
  selector: {{- include "kiln.selector" . | nindent 4 }}
  ports: [{name: collector, port: 4040}]
{{- end }}

{{/* Takes the root, the plan, and a collector's component, values, flags and security context.
Gives the containers and volumes of its pod. */}}
{{- define "kiln.collector" -}}
{{- $root := first . }}
{{- $plan := index . 1 }}
{{- $component := index . 2 }}
{{- $pod := index . 3 }}
{{- $to := $root.Values.collectors }}
{{- $address := $to.serverAddress | default (include "kiln.writeURL" (list $root $plan)) }}
{{- $flags := merge (dict "target" "agent" "agent.server-address" $address "agent.tenant-id" $to.tenantId "self-profiling.disable-push" $root.Values.pyroscope.disableSelfProfile) (index . 4) }}
{{- $volumes := dict }}
{{- if eq $component "scraper" }}
  {{- $_ := set $volumes "config" (dict "secretName" (printf "%s-scraper" $plan.name)) }}
{{- end }}
{{- with $to.tokenSecret }}
  {{- $_ := set $volumes "token" (dict "secretName" . "items" (list (dict "key" "token" "path" "token"))) }}
  {{- $_ := set $flags "agent.token-file" "/etc/kiln/token/token" }}
{{- end }}
{{- with $root.Values.auth.existingSecret }}
  {{- $_ := set $volumes "auth" (dict "secretName" . "items" (list (dict "key" "tokens.yaml" "path" "tokens.yaml"))) }}
  {{- $_ := set $flags "auth.tokens-file" "/etc/kiln/auth/tokens.yaml" }}
{{- end }}
{{- with $to.caSecret }}
  {{- /* It may be the server's own Secret, whose key stays out of this pod. */}}
  {{- $_ := set $volumes "ca" (dict "secretName" . "items" (list (dict "key" "ca.crt" "path" "ca.crt"))) }}
  {{- $_ := set $flags "agent.ca-file" "/etc/kiln/ca/ca.crt" }}
{{- end -}}
{{ include "kiln.placement" (list $root $pod) }}
containers:
  - name: kiln
    {{- include "kiln.image" (list $root $root.Values.pyroscope.image) | nindent 4 }}
    args: {{- include "kiln.args" (mergeOverwrite $flags ($pod.extraArgs | default dict)) | trim | nindent 6 }}
    env:
      {{- include "kiln.fieldEnv" (list "NODE_NAME" "spec.nodeName") | nindent 6 }}
    ports: [{name: http, containerPort: 4040}]
    readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 5, timeoutSeconds: 3}
    livenessProbe: {tcpSocket: {port: http}, periodSeconds: 10, failureThreshold: 6}
    securityContext: {{- toYaml (last .) | nindent 6 }}
    resources: {{ $pod.resources | default dict | toJson }}
    volumeMounts:
      {{- range $folder, $_ := $volumes }}
      - {name: {{ $folder }}, mountPath: /etc/kiln/{{ $folder }}, readOnly: true}
      {{- end }}
      {{- range $pod.extraVolumeMounts }}
      - {{ toJson . }}
      {{- end }}
volumes:
  {{- range $folder, $secret := $volumes }}
  - {{ dict "name" $folder "secret" $secret | toJson }}
  {{- end }}
  {{- range $pod.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
