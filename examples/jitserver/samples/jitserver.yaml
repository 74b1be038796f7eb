apiVersion: openj9.example.com/v1alpha1
kind: JITServer
metadata:
  name: jitserver-sample
spec:
  replicaCount: 1
