{{- $plan := include "kiln.plan" . | fromYaml }}
{{- if $plan.ownEtcd }}
{{- $name := printf "%s-etcd" $plan.name }}
{{- $domain := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $etcd := .Values.etcd }}
apiVersion: v1
kind: Service
{{ include "kiln.metadata" (list . "etcd" $name) }}
spec:
  clusterIP: None
  # No member is ready until it has found another.
  publishNotReadyAddresses: true
  selector: {{- include "kiln.selector" (list . "etcd") | nindent 4 }}
  ports: [{name: client, port: 2379}, {name: peer, port: 2380}]
---
{{ include "kiln.budget" (list . "etcd" $name (dict "maxUnavailable" 1)) }}
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "kiln.metadata" (list . "etcd" $name) }}
spec:
  replicas: 3
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  {{- include "kiln.claim" $etcd.persistence | nindent 2 }}
  selector:
    matchLabels: {{- include "kiln.selector" (list . "etcd") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kiln.labels" (list . "etcd") | nindent 8 }}
      annotations: {{ $etcd.podAnnotations | default dict | toJson }}
    spec:
      automountServiceAccountToken: false
      securityContext: {{- toYaml .Values.pyroscope.podSecurityContext | nindent 8 }}
      {{- include "kiln.placement" (list . $etcd) | nindent 6 }}
      topologySpreadConstraints: {{- include "kiln.spread" (list . "etcd" false) | trim | nindent 8 }}
      containers:
        - name: etcd
          {{- include "kiln.image" (list . $etcd.image) | nindent 10 }}
          command: [etcd]
          args:
            - --name=$(POD_NAME)
            - --data-dir=/data/etcd
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --advertise-client-urls=http://$(POD_NAME).{{ $domain }}:2379
            - --initial-advertise-peer-urls=http://$(POD_NAME).{{ $domain }}:2380
            - --initial-cluster={{ range until 3 }}{{ if . }},{{ end }}{{ $name }}-{{ . }}=http://{{ $name }}-{{ . }}.{{ $domain }}:2380{{ end }}
            - --initial-cluster-token={{ $domain }}
            - --auto-compaction-retention=1h
            {{- range $flag, $value := $etcd.extraArgs }}
            - {{ printf "--%s=%s" $flag (include "kiln.text" $value) | quote }}
            {{- end }}
          env:
            {{- include "kiln.fieldEnv" (list "POD_NAME" "metadata.name") | nindent 12 }}
          ports: [{name: client, containerPort: 2379}, {name: peer, containerPort: 2380}]
          readinessProbe: {httpGet: {path: /health, port: client}, periodSeconds: 5, timeoutSeconds: 3}
          securityContext: {{- toYaml .Values.pyroscope.securityContext | nindent 12 }}
          resources: {{ $etcd.resources | default dict | toJson }}
          volumeMounts: [{name: data, mountPath: /data}]
{{- end }}
