apiVersion: addons.example.com/v1alpha1
kind: WarehouseAddon
metadata:
  name: warehouse
spec: {}
