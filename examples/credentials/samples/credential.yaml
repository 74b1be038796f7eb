apiVersion: credentials.example.com/v1
kind: Credential
metadata:
  name: shop-database
spec:
  rotateEvery: 7d
  users:
    app: shop
---
apiVersion: credentials.example.com/v1alpha1
kind: Credential
metadata:
  name: mail
spec:
  days: 90
