# The platform fills this Secret from its vault.
apiVersion: v1
kind: Secret
metadata:
  name: addon
stringData:
  enterprise.yaml: |
    apiVersion: warehouse.example.com/v1
    kind: Warehouse
    metadata:
      labels:
        tier: gold
    spec:
      catalogs: [orders, stock]
  license: not-a-real-license
  remote-write-url: https://metrics.example.com/api/v1/receive
  token-url: https://sso.example.com/token
  client-id: warehouse-metrics
  client-secret: not-a-real-secret
  regex: up|warehouse_.*
  metrics.yaml: '{__name__="kube_pod_container_status_restarts_total"}'
  rules.yaml: |
    - alert: WarehouseDown
      expr: up == 0
      for: 5m
      labels:
        severity: critical
