apiVersion: 1
datasources:
- name: Prometheus
  uid: prometheus
  type: prometheus
  access: proxy
  url: http://prometheus.cotick-vehicle-road:9090
  jsonData:
    timeInterval: "5s"
