apiVersion: 1
datasources:
  - name: kiln
    uid: kiln
    type: grafana-pyroscope-datasource
    access: proxy
    url: http://kiln:4040
    isDefault: true
    jsonData:
      minStep: 15s
