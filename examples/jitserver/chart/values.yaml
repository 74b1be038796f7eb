# How many compilers run behind the Service.
replicaCount: 1

# Clients must run the same Java and OpenJ9 version as this image.
image:
  repository: ibm-semeru-runtimes
  tag: open-8u482-b08.1-jre
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Variables of the compiler. OPENJ9_JAVA_OPTIONS holds its options.
env:
  - { name: OPENJ9_JAVA_OPTIONS, value: '' }

# Replaces the chart's name in the names and labels of the objects.
nameOverride: ''
# Replaces the whole name of the objects.
fullnameOverride: ''

serviceAccount:
  # Whether the pods get an account of their own.
  create: true
  # The account to create or to use.
  name: ''
  annotations: {}

service:
  type: ClusterIP
  # The port that clients give as -XX:JITServerPort.
  port: 38400
  # A compiler caches the classes of its clients, so each client should stay with one.
  sessionAffinity: ClientIP

podSecurityContext: {}
securityContext:
  runAsUser: 1001
  runAsNonRoot: true
  privileged: false
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: false
  capabilities: { drop: [ALL] }

resources:
  requests: { cpu: 1, memory: 1Gi }
  limits: { cpu: 8, memory: 4Gi }

nodeSelector: {}
tolerations: []
affinity: {}
