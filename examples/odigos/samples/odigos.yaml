apiVersion: operator.odigos.io/v1alpha1
kind: Odigos
metadata:
  name: odigos
spec:
  uiMode: default
