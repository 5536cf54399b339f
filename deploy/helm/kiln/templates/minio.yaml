{{- $minio := .Values.minio }}
{{- if $minio.enabled }}
{{- $name := printf "%s-minio" (include "kiln.name" .) }}
{{- if not $minio.existingSecret }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
{{ include "kiln.metadata" (list . "minio" $name) }}
data:
  rootUser: {{ b64enc $minio.rootUser | quote }}
  rootPassword: {{ b64enc $minio.rootPassword | default (dig "data" "rootPassword" (randAlphaNum 32 | b64enc) $installed) | quote }}
{{- end }}
---
apiVersion: v1
kind: Service
{{ include "kiln.metadata" (list . "minio" $name) }}
spec:
  selector: {{- include "kiln.selector" (list . "minio") | nindent 4 }}
  ports: [{name: s3, port: 9000}]
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "kiln.metadata" (list . "minio" $name) }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  {{- if $minio.persistence.enabled }}
  {{- include "kiln.claim" $minio.persistence | nindent 2 }}
  {{- end }}
  selector:
    matchLabels: {{- include "kiln.selector" (list . "minio") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kiln.labels" (list . "minio") | nindent 8 }}
      annotations: {{ merge (dict "kiln/minio" (include "kiln.minioMark" .)) ($minio.podAnnotations | default dict) | toJson }}
    spec:
      automountServiceAccountToken: false
      securityContext: {{- toYaml .Values.pyroscope.podSecurityContext | nindent 8 }}
      {{- include "kiln.placement" (list . $minio) | nindent 6 }}
      containers:
        - name: minio
          {{- include "kiln.image" (list . $minio.image) | nindent 10 }}
          # On one drive, a folder is a bucket.
          command:
            - sh
            - -c
            - mkdir -p "$@" && exec minio server --address :9000 --certs-dir /data/certs /data/drive
            - sh
            {{- range $minio.buckets }}
            - {{ printf "/data/drive/%s" .name | quote }}
            {{- end }}
          env:
            {{- include "kiln.secretEnv" (list "MINIO_ROOT_USER" (include "kiln.minioSecret" .) "rootUser") | nindent 12 }}
            {{- include "kiln.secretEnv" (list "MINIO_ROOT_PASSWORD" (include "kiln.minioSecret" .) "rootPassword") | nindent 12 }}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: HOME, value: /data}
          ports: [{name: s3, containerPort: 9000}]
          readinessProbe: {httpGet: {path: /minio/health/cluster, port: s3}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {httpGet: {path: /minio/health/live, port: s3}, periodSeconds: 10, failureThreshold: 6}
          securityContext: {{- toYaml .Values.pyroscope.securityContext | nindent 12 }}
          resources: {{ $minio.resources | default dict | toJson }}
          volumeMounts: [{name: data, mountPath: /data}]
      {{- if not $minio.persistence.enabled }}
      volumes: [{name: data, emptyDir: {}}]
      {{- end }}
{{- end }}
