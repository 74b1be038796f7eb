---
schema: olm.package
name: warehouse-operator
defaultChannel: stable
description: Runs data warehouses.
icon:
  base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTIiIGZpbGw9ImhzbCgxNjEsNTAlLDM1JSkiLz48dGV4dCB4PSIzMiIgeT0iNDUiIGZvbnQtZmFtaWx5PSJzYW5zLXNlcmlmIiBmb250LXNpemU9IjM2IiB0ZXh0LWFuY2hvcj0ibWlkZGxlIiBmaWxsPSIjZmZmIj5XPC90ZXh0Pjwvc3ZnPg==
  mediatype: image/svg+xml
---
schema: olm.channel
package: warehouse-operator
name: stable
entries:
  - name: warehouse-operator.v1.0.0
---
schema: olm.bundle
package: warehouse-operator
name: warehouse-operator.v1.0.0
image: quay.io/example/warehouse-operator-bundle:v1.0.0
properties:
  - type: olm.gvk
    value:
      group: warehouse.example.com
      kind: Warehouse
      version: v1
  - type: olm.package
    value:
      packageName: warehouse-operator
      version: 1.0.0
  - type: olm.csv.metadata
    value:
      annotations:
        alm-examples: |-
          [
            {
              "apiVersion": "warehouse.example.com/v1",
              "kind": "Warehouse",
              "metadata": {
                "name": "sales"
              },
              "spec": {
                "workers": 3
              }
            }
          ]
        capabilities: Basic Install
        categories: Database
        containerImage: quay.io/example/warehouse-operator:v1.0.0
        description: Runs data warehouses.
      crdDescriptions:
        owned:
          - name: warehouses.warehouse.example.com
            version: v1
            kind: Warehouse
            displayName: Warehouse
            description: A data warehouse.
            resources:
              - name: ''
                kind: ConfigMap
                version: v1
              - name: ''
                kind: Service
                version: v1
            specDescriptors:
              - path: workers
                displayName: Workers
                x-descriptors:
                  - urn:alm:descriptor:com.tectonic.ui:number
              - path: catalogs
                displayName: Catalogs
                description: The data sources to offer.
              - path: licenseSecret
                displayName: License Secret
                x-descriptors:
                  - urn:alm:descriptor:io.kubernetes:Secret
            statusDescriptors:
              - path: endpoint
                displayName: Endpoint
                x-descriptors:
                  - urn:alm:descriptor:text
              - path: conditions
                displayName: Conditions
                x-descriptors:
                  - urn:alm:descriptor:io.kubernetes.conditions
      description: Runs data warehouses.
      displayName: Warehouse
      installModes:
        - type: OwnNamespace
          supported: true
        - type: SingleNamespace
          supported: true
        - type: MultiNamespace
          supported: true
        - type: AllNamespaces
          supported: true
      minKubeVersion: 1.25.0
      provider:
        name: Example
relatedImages:
  - name: ''
    image: quay.io/example/warehouse-operator-bundle:v1.0.0
  - name: manager
    image: quay.io/example/warehouse-operator:v1.0.0
