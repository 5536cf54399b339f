# docs/kubernetes.md explains the shapes, and what the chart refuses.

global:
  # Goes before the repository of each image that names no registry of its own.
  imageRegistry: ""

architecture:
  microservices:
    # Run each component by itself. It needs an object store.
    enabled: false
  # Add the Services <release>-write and <release>-read, on port 80.
  deployUnifiedServices: false

# kiln's own pods. The key has this name so that the values of Pyroscope's chart carry over.
pyroscope:
  nameOverride: ""
  fullnameOverride: ""
  image:
    registry: ""
    repository: kiln
    tag: "" # The chart's appVersion.
    pullPolicy: IfNotPresent
  imagePullSecrets: []

  # Of the single binary. More than one make a cluster, which needs an object store.
  replicaCount: 1
  # Copies of each profile. If null, 3 with three ingesters or more, and else 1.
  replicationFactor: null
  # Put the copies in different zones. Pods must carry the label topology.kubernetes.io/zone, which
  # Kubernetes copies from the node since 1.35.
  zoneAwareReplication: false

  # kiln's configuration: YAML as a template, then a map over that, then flags without their dash.
  config: ""
  structuredConfig: {}
  extraArgs: {}
  # Tenant, then keys of `limits`. A change needs no restart.
  tenantOverrides: {}
  disableSelfProfile: true

  # kiln keeps within 80% of a memory limit, and within 2GiB if there is none. Store-gateways and
  # compactors need as much as ingesters.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # For pods that hold an ingester. Other components have a volume only if they ask for one.
  persistence:
    enabled: true
    size: 10Gi
    accessModes: [ReadWriteOnce]
    storageClassName: null
    annotations: {}
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  # An ingester uploads what it holds in this time.
  terminationGracePeriodSeconds: 600
  # Merged over the chart's probe of /ready.
  readinessProbe: {}

  serviceAccount:
    create: true
    name: ""
    annotations: {}
  rbac:
    # Let the scraper list pods.
    create: true
  service:
    type: ClusterIP
    port: 4040
    port_name: http2
    annotations: {}
    headlessAnnotations: {}
  grpc:
    port: 9095
    port_name: grpc

  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}

  # If empty, pods are spread over zones and nodes as far as there are any.
  topologySpreadConstraints: []
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ""
  dnsPolicy: ClusterFirst

  extraLabels: {}
  podAnnotations: {}
  extraEnvVars: {} # Name, then text.
  extraCustomEnvVars: {} # Name, then the rest of an entry, such as valueFrom.
  extraEnvFrom: []
  extraVolumes: []
  extraVolumeMounts: []
  initContainers: []
  extraContainers: []

  # Any entry turns microservices on. It takes `kind`, `autoscaling`, and the keys above that
  # describe a pod. There are 3 ingesters, and 2 each of distributor, querier, store-gateway and
  # compactor.
  #   querier:
  #     autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 8, targetCPUUtilizationPercentage: 70}
  components: {}

# The bucket. Under s3, gcs and azure go kiln's keys, as bucketName or as bucket_name.
storage:
  backend: "" # filesystem, s3, gcs or azure. If empty, MinIO if it is enabled, and else filesystem.
  prefix: ""
  s3: {} # existingSecret names a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  gcs: {} # existingSecret names a Secret with key.json.
  azure: {} # existingSecret names a Secret with accountKey.
  filesystem:
    # A ReadWriteMany claim, for a directory that all pods share.
    existingClaim: ""
  # Accept a bucket that ends with its pod, for a trial.
  allowEphemeral: false
  # Accept an upgrade to another bucket. The profiles in the old one are not moved.
  allowChange: false

# One MinIO with one volume: enough to try a cluster, but a single point of failure.
minio:
  enabled: false
  image: {registry: "", repository: minio/minio, tag: RELEASE.2025-01-20T14-49-07Z}
  rootUser: kiln
  rootPassword: "" # If empty, drawn at install.
  existingSecret: "" # With rootUser and rootPassword.
  buckets: [{name: grafana-pyroscope-data}] # kiln uses the first.
  persistence: {enabled: true, size: 20Gi, storageClassName: null}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# Holds the ring of a cluster. The chart runs three members unless `external.endpoints` is set.
etcd:
  # Stay a cluster with one pod or none. Scaling down that far needs it.
  keep: false
  image: {registry: "", repository: rancher/mirrored-coreos-etcd, tag: v3.5.18}
  extraArgs: {}
  persistence: {size: 2Gi, storageClassName: null}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  external:
    endpoints: [] # Each is host:port.
    username: ""
    existingSecret: "" # With password.
    tls:
      enabled: false
      existingSecret: "" # With ca.crt. If empty, the system's authorities are trusted.
      clientCertificate: false # Also use its tls.crt and tls.key.

auth:
  # A Secret with tokens.yaml, as `kiln token create` writes it. If empty, no token is asked for.
  existingSecret: ""

tls:
  # A Secret with tls.crt and tls.key for the public port.
  existingSecret: ""
  # Mutual TLS between components. A cluster with tokens always has it.
  internal:
    enabled: false
    # With tls.crt, tls.key and ca.crt. If empty, the chart makes one that lasts ten years.
    existingSecret: ""
    serverName: kiln-internal # The DNS name in that certificate.

# How the scraper and the eBPF agent write.
collectors:
  serverAddress: "" # If empty, this release's Service.
  tenantId: anonymous # A token of one tenant overrules it.
  tokenSecret: "" # A Secret with `token`.
  caSecret: "" # A Secret with ca.crt, if the system's authorities do not know the server.

# Scrape pods that have the profiles.grafana.com annotations. kiln's scraper does it, not Alloy.
alloy:
  enabled: true

# More jobs for the scraper, with the keys of `scrape_configs`, as jobName or as job_name.
scrapeConfigs: []

scraper:
  replicaCount: 1 # They divide the targets.
  extraArgs: {}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# Profile every process of every node. Its namespace must be of the Pod Security level `privileged`.
ebpf:
  enabled: false
  extraArgs: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  securityContext:
    runAsUser: 0
    readOnlyRootFilesystem: true
    seccompProfile: {type: Unconfined}
    appArmorProfile: {type: Unconfined}
    capabilities:
      drop: [ALL]
      add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, CHECKPOINT_RESTORE, SYS_ADMIN]
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]

# Keeps the internal port, etcd and MinIO to this release's pods.
networkPolicy:
  enabled: true
  # Peers that may reach the public port, beside the collectors. If empty, all may.
  from: []

ingress:
  enabled: false
  className: ""
  pathType: ImplementationSpecific
  hosts: []
  tls: []
  labels: {}
  annotations: {}

httpRoute:
  enabled: false
  gateway: {name: "", namespace: "", sectionName: ""}
  hostnames: []
  timeouts: {}
  labels: {}
  annotations: {}

serviceMonitor:
  enabled: false
  # A Secret with `token`, for /metrics behind auth.existingSecret.
  tokenSecret: ""
  interval: null
  scrapeTimeout: null
  # If null, the certificate must be for the Service that takes writes, and by collectors.caSecret.
  tlsConfig: null
  relabelings: []
  metricRelabelings: []
  targetLabels: []
  labels: {}
  annotations: {}

# More objects, each a map or a string, and each a template.
extraObjects: []
